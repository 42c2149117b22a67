#include "anonymize/redactor.h"

#include <fmt/core.h>

#include "anonymize/public_names.h"
#include "core/algorithms.h"
#include "core/dates.h"
#include "core/devices.h"
#include "core/dimension_words.h"
#include "core/formats.h"
#include "core/hosts.h"
#include "core/text.h"

namespace lockstep::anonymize {
namespace {

// Among 100,000 hosts, two share a pseudonym under one key in 50,000.
constexpr size_t kTagDigits = 12;

// One to five years back, in whole seconds.
Nanos shift_of(const Key& key) {
  constexpr std::chrono::seconds kYear = std::chrono::years(1);
  return kYear + std::chrono::seconds(key.number("time", "") % (4 * kYear.count()));
}

std::string class_of(const Name& name) {
  switch (name.role) {
    case Role::kProfilerStep:
    case Role::kEngineStep:
    case Role::kPythonStep: return "step";
    case Role::kLoader: return "loader";
    case Role::kCommunication:
    case Role::kCommEnqueue:
    case Role::kCommOperator:
      return name.op == Op::kOther ? "communication" : fmt::format("communication-{}", name_of(name.op));
    case Role::kMatrixProduct: return "matmul";
    case Role::kExpertLayer: return "expert";
    case Role::kNone: break;
  }
  if (name.expert) return "expert";
  return std::string(name.copy == CopyKind::kKernel ? "copy" : name_of(name.kind));
}

// Shards and results keep a fault only as its message, so this goes by the readers' words. A message with
// none of them gives away the least. test_public_folders.py holds each kind to a real fault.
std::string_view kind_of_fault(std::string_view message) {
  if (contains_any(message, {"cut off", "cut short"})) return "it is cut off";
  if (contains(message, "is empty")) return "it is empty";
  if (contains(message, "cannot be read")) return "it cannot be read";
  if (contains(message, "left out, because")) return "it does not fit the rest of the run";
  if (contains(message, "refused, because")) return "it was refused";
  return "it is damaged, or of no format that Lockstep reads";
}

}  // namespace

Redactor::Redactor(const Key& key, Rules rules)
    : key_(key),
      rules_(std::move(rules)),
      policy_id_(fmt::format("{}-{}", formats::kPublicPolicy.tag(),
                             key.tag("policy", rules_.canonical(), kTagDigits))),
      shift_(shift_of(key)) {}

std::string Redactor::digest(std::string_view digest) const {
  return key_.tag("digest", digest, digest.size());
}

Nanos Redactor::time(Nanos instant) const { return is_calendar_time(instant) ? instant - shift_ : instant; }

std::string Redactor::rename(Subject subject, std::string_view kind, const std::string& text) {
  if (text.empty()) return {};
  std::string pseudonym = fmt::format("{}-{}", kind, key_.tag(kind, text, kTagDigits));
  ledger_.note({subject, Fate::kRenamed, text, pseudonym});
  return pseudonym;
}

std::string Redactor::keep(Subject subject, const std::string& text, Fate fate) {
  ledger_.note({subject, fate, text});
  return text;
}

std::string Redactor::label(Subject subject, std::string_view kind, const std::string& text) {
  return is_public_text(text) ? keep(subject, text) : rename(subject, kind, text);
}

// Alignment reads the number that opens a stream's name.
std::string Redactor::numbered(Subject subject, std::string_view kind, const std::string& text) {
  if (parse_integer(text)) return text;
  const std::string number = text.substr(0, text.find('.'));
  const std::string concealed = label(subject, kind, text);
  return concealed != text && parse_integer(number) ? number + '.' + concealed : concealed;
}

std::string Redactor::run(const std::string& name) {
  return rules_.keeps_run_names ? keep(Subject::kRun, name, Fate::kKeptOnRequest)
                                : rename(Subject::kRun, "run", name);
}

std::string Redactor::file(const std::string& name) { return rename(Subject::kFile, "file", name); }
std::string Redactor::job(const std::string& id) { return rename(Subject::kJob, "job", id); }

// A host is followed by its node_name(), so the pseudonym has the same two parts as the name.
std::string Redactor::host(const std::string& name) {
  if (rules_.keeps_hosts) return keep(Subject::kHost, name, Fate::kKeptOnRequest);
  const std::string node = node_name(name);
  std::string pseudonym = rename(Subject::kHost, "host", node);
  if (node == name) return pseudonym;
  pseudonym += fmt::format(".{}.invalid", key_.tag("domain", name.substr(node.size()), kTagDigits));
  ledger_.note({Subject::kHost, Fate::kRenamed, name, pseudonym});
  return pseudonym;
}

std::string Redactor::device(const std::string& name) {
  const std::string normal = normal_device(name);
  return label(Subject::kLabel, "device", is_known_device(normal) && !is_public_text(name) ? normal : name);
}

std::string Redactor::message(const std::string& text) {
  if (text.empty()) return {};
  return fmt::format("{}. `lockstep reveal` gives the key's holder the cause and the remedy, as {}.",
                     kind_of_fault(text), rename(Subject::kMessage, "message", text));
}

uint64_t Redactor::place(uint64_t hash) {
  const std::string text = std::to_string(hash);
  const uint64_t concealed = key_.number("place", text);
  ledger_.note({Subject::kPlace, Fate::kRenamed, text, std::to_string(concealed)});
  return concealed;
}

Group Redactor::group(const Group& group) {
  const Dimension dimension = described_dimension(group.description);
  const std::string kind =
      dimension == Dimension::kUnknown ? "group" : fmt::format("{}-group", name_of(dimension));
  return {.name = numbered(Subject::kGroup, "group", group.name),
          .description = label(Subject::kGroup, kind, group.description),
          .members = group.members,
          .size = group.size,
          .backend = group.backend};
}

const std::string& Redactor::event_name(EventKind kind, std::string_view class_word,
                                        const std::string& text) {
  for (auto [known, end] = known_names_.equal_range(text); known != end; ++known) {
    if (known->second.kind == kind && known->second.class_word == class_word) return known->second.pseudonym;
  }
  const bool is_dropped = rules_.drop.has_name(text);
  const std::string_view part = is_dropped ? "" : public_part(kind, text);
  std::string concealed;
  if (part == text) {
    concealed = keep(Subject::kEvent, text);
  } else if (!is_dropped && rules_.keep.has_name(text)) {
    concealed = keep(Subject::kEvent, text, Fate::kKeptOnRequest);
  } else {
    concealed = rename(Subject::kEvent, class_word, text);
    if (!part.empty()) concealed = fmt::format("{}<{}>", part, concealed);
  }
  return known_names_.emplace(text, KnownName{kind, std::string(class_word), std::move(concealed)})
      ->second.pseudonym;
}

TraceInfo Redactor::trace(const TraceInfo& trace, Nanos origin) {
  const TraceHeader& header = trace.header;
  const auto name = [this](const Name& from) {
    return Name{.text = event_name(from.kind, class_of(from), from.text),
                .kind = from.kind,
                .role = from.role,
                .op = from.op,
                .step_number = from.step_number,
                .copy = from.copy,
                .phase = from.phase,
                .expert = from.expert,
                .family = event_name(EventKind::kKernel, "kernel", from.family)};
  };
  const auto track = [this](const Track& from) {
    return Track{numbered(Subject::kThread, "process", from.process),
                 numbered(Subject::kThread, "thread", from.thread)};
  };
  // The fingerprint goes, since trying every shift would find the one that fits it.
  return {.header = {.profiler = header.profiler,
                     .part = header.part,
                     .parts = header.parts,
                     .rank = header.rank,
                     .world_size = header.world_size,
                     .host = host(header.host),
                     .device = device(header.device),
                     .device_index = header.device_index,
                     .job_id = job(header.job_id),
                     .process = numbered(Subject::kThread, "process", header.process),
                     .time_base = time(header.time_base + origin),
                     .span = header.span.shifted(-origin),
                     .events = header.events,
                     .device_events = header.device_events,
                     .dropped_events = header.dropped_events,
                     .calls = header.calls,
                     .cut_short = header.cut_short,
                     .damage = message(header.damage)},
          .names = project(trace.names, name),
          .tracks = project(trace.tracks, track),
          .groups = project(trace.groups, [this](const Group& from) { return group(from); }),
          .call_args = trace.call_args,
          .work_args = trace.work_args};
}

RankRecord Redactor::record(const RankRecord& record) {
  const auto algorithm = [this](const std::string& text) {
    const bool is_public = std::ranges::all_of(split(text, "/"), is_public_text) && !text.starts_with('/');
    return is_public ? keep(Subject::kLabel, text) : rename(Subject::kLabel, "algorithm", text);
  };
  const auto call = [&](const RecordedCall& from) {
    return RecordedCall{.group = from.group,
                        .position = from.position,
                        .sequence = from.sequence,
                        .op = from.op,
                        .state = from.state,
                        .peer = from.peer,
                        .input_elements = from.input_elements,
                        .output_elements = from.output_elements,
                        .type = label(Subject::kLabel, "type", from.type),
                        .algorithm = algorithm(from.algorithm),
                        .splits = from.splits,
                        .created = time(from.created),
                        .timeout = from.timeout,
                        .timed_out_after = from.timed_out_after};
  };
  const auto seat = [this](const RecordedGroup& from) {
    return RecordedGroup{group(from.group), from.local_id, from.entered, from.finished, from.has_transfers};
  };
  const RecordHeader& header = record.header;
  return {.header = {header.rank, header.world_size, header.least_world_size, time(header.last_seen),
                     header.calls, header.finished_calls},
          .groups = project(record.groups, seat),
          .calls = project(record.calls, call),
          .from_log = record.from_log};
}

}  // namespace lockstep::anonymize
