#include "stages/parse/shared_files.h"

#include <fmt/core.h>

#include "core/formats.h"
#include "core/text.h"
#include "stages/parse/json_text.h"
#include "stages/parse/shared_json.h"

namespace lockstep::parse {
namespace {

constexpr size_t kFormatReach = 256;
constexpr std::string_view kRowOpening = "lockstep_";

// With its quote, and without its number.
std::string any_release_of(const StoredFormat& format) { return '"' + std::string(format.prefix); }

bool are_amounts(std::span<const int64_t> amounts) {
  return std::ranges::all_of(amounts, [](int64_t amount) { return is_amount(amount); });
}
bool is_row(int64_t row, const auto& table) { return row >= 0 && row < std::ssize(table); }

void require_sound(const CallArgs& call, const TraceInfo& trace) {
  require_shared((call.group == -1 || is_row(call.group, trace.groups)) && is_amount(call.size.value) &&
                     is_amount(call.sequence) && is_rank_or_none(call.peer) &&
                     is_count_of_ranks(call.group_size) && are_amounts(call.splits),
                 "a call's arguments are impossible");
}

}  // namespace

SharedFileError::SharedFileError(std::string_view cause)
    : Error(
          fmt::format("a file of a shared run that cannot be used: {}. Fetch the run again and check it with "
                      "`lockstep verify`, or update Lockstep.",
                      cause)) {}

void require_shared(bool holds, std::string_view otherwise) {
  if (!holds) throw SharedFileError(otherwise);
}

void require_sound(const Group& group) {
  require_shared(is_count_of_ranks(group.size), "a group's size is impossible");
}

void require_sound(const RankRecord& record) {
  const RecordHeader& header = record.header;
  const auto is_time = [](Nanos time) { return time >= 0ns && time <= 2 * kFurthestSharedTime; };
  require_shared(is_rank_or_none(header.rank) && is_count_of_ranks(header.world_size) &&
                     is_count_of_ranks(header.least_world_size) && is_time(header.last_seen) &&
                     is_amount(header.calls, 0) && is_amount(header.finished_calls, 0),
                 "its header is impossible");
  for (const RecordedGroup& seat : record.groups) {
    require_sound(seat.group);
    require_shared(is_amount(seat.entered) && is_amount(seat.finished), "a group's counts are impossible");
  }
  for (const RecordedCall& call : record.calls) {
    require_shared(is_row(call.group, record.groups) && is_rank_or_none(TraceRank(call.peer)) &&
                       is_amount(call.position, -kMostAmount) &&
                       are_amounts(std::array{call.sequence, call.input_elements, call.output_elements}) &&
                       are_amounts(call.splits) && is_time(call.created) && is_time(call.timeout) &&
                       is_time(call.timed_out_after),
                   "a call is impossible");
  }
  require_shared(std::ranges::is_sorted(record.calls, {}, &RecordedCall::position),
                 "its calls are out of order");
}

bool is_shared_trace_block(std::string_view key, std::string_view json) {
  return key == "lockstep" && contains(json, any_release_of(formats::kSharedTrace));
}

bool opens_like_shared_dump(std::string_view head) {
  head = head.substr(0, kFormatReach);
  return trim(head).starts_with('{') && contains(head, any_release_of(formats::kSharedDump));
}

std::variant<RankRecord, Rejection> parse_shared_dump(std::string_view text) try {
  auto record = decode_shared<RankRecord>(text, "/lockstep/record", &formats::kSharedDump);
  require_sound(record);
  return record;
} catch (const Error& error) {
  return Rejection{Rejection::kBrokenTrace, error.what()};
}

void SharedTraceHandler::on_member(std::string_view key, std::string_view json) {
  if (key != "lockstep") return;
  stated_ = decode_shared<TraceHeader>(json, "/header", &formats::kSharedTrace);
  require_shared(is_rank_or_none(stated_.rank) && is_count_of_ranks(stated_.world_size) &&
                     is_rank_or_none(TraceRank(stated_.device_index.value)) &&
                     is_shared_time(stated_.time_base / 2) && is_shared_time(stated_.span.begin) &&
                     is_shared_time(stated_.span.end) && stated_.span.begin <= stated_.span.end &&
                     is_amount(stated_.dropped_events, 0),
                 "its header is impossible");
}

void SharedTraceHandler::add_row(std::string_view table, int64_t position, std::string_view json) {
  TraceInfo& trace = builder_.info();
  const auto is_next = [&](std::string_view name, const auto& rows) {
    if (table == name) require_shared(position == std::ssize(rows), "a row of its tables is missing");
    return table == name;
  };
  if (is_next("names", trace.names)) {
    builder_.add_name(decode_shared<Name>(json));
    require_shared(trace.names.back().step_number >= -1, "a step's number is negative");
  } else if (is_next("tracks", trace.tracks)) {
    track_budget_.add(json.size());
    trace.tracks.push_back(decode_shared<Track>(json));
  } else if (is_next("groups", trace.groups)) {
    group_budget_.add(json.size());
    require_sound(trace.groups.emplace_back(decode_shared<Group>(json)));
  } else if (is_next("call_args", trace.call_args)) {
    require_sound(trace.call_args.emplace_back(decode_shared<CallArgs>(json)), trace);
  } else if (is_next("work_args", trace.work_args)) {
    const WorkArgs& work = trace.work_args.emplace_back(decode_shared<WorkArgs>(json));
    require_shared(work.amount >= 0 && work.bytes >= 0 && work.flops >= 0, "an event's work is negative");
  }
}

bool SharedTraceHandler::on_event(const RawEvent& event) {
  const auto number = [&](std::string_view key, int64_t otherwise) {
    return leading_integer(event.arg(key)).value_or(otherwise);
  };
  if (const std::string_view name = unquoted(event.name);
      event.phase == "\"M\"" && name.starts_with(kRowOpening))
    add_row(name.substr(kRowOpening.size()), number("id", -1), first_value(event.arg("row")));
  if (event.phase != "\"X\"") return true;

  const TraceInfo& trace = builder_.info();
  const int64_t name = number("name_id", -1);
  const int64_t track = number("track_id", -1);
  const int64_t args = number("args_id", -1);
  Event row{.name = NameId::at(name),
            .track = TrackId::at(track),
            .correlation = static_cast<uint32_t>(number("correlation", 0)),
            .args = static_cast<int32_t>(args)};
  if (!is_row(name, trace.names) || !is_row(track, trace.tracks)) return false;
  const bool has_args =
      communicates(trace.names[name].role) ? is_row(args, trace.call_args) : is_row(args, trace.work_args);
  if ((args != -1 && !has_args) || !read_microseconds(event.ts, row.start) ||
      !read_microseconds(event.dur, row.duration) || !is_plausible_duration(row.duration) ||
      !is_shared_time(row.start)) {
    return false;
  }
  builder_.add(row);
  return true;
}

TraceInfo SharedTraceHandler::finish() && {
  TraceInfo trace = std::move(builder_).finish();
  const TraceHeader counted = std::exchange(trace.header, stated_);
  require_shared(counted.events == 0 ||
                     (stated_.span.begin <= counted.span.begin && counted.span.end <= stated_.span.end),
                 "its header is missing, or does not span its events");
  trace.header.events = counted.events;
  trace.header.device_events = counted.device_events;
  trace.header.calls = counted.calls;
  trace.header.fingerprint = counted.fingerprint;
  return trace;
}

}  // namespace lockstep::parse
