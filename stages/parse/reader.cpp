#include "stages/parse/reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats.h"
#include "core/text.h"
#include "stages/parse/call_log.h"
#include "stages/parse/database.h"
#include "stages/parse/flight_recorder.h"
#include "stages/parse/kineto.h"
#include "stages/parse/limits.h"
#include "stages/parse/nsight.h"
#include "stages/parse/operation_timeline.h"
#include "stages/parse/pickle.h"
#include "stages/parse/shared_files.h"
#include "stages/parse/unconverted.h"
#include "stages/parse/window.h"
#include "stages/parse/wrappers.h"
#include "stages/parse/xla.h"

namespace lockstep::parse {
namespace {

constexpr std::string_view kNotJson = "not a trace: no JSON document opens at byte 0";
constexpr size_t kHeadBytes = size_t{64} << 10;

Rejection rejection_for(OtherFormat format) {
  if (format.kind != OtherFormat::kExecutionTrace) return foreign("JSON without trace events");
  return {Rejection::kCompanion,
          "an execution trace, which records what depends on what, and no timeline. Give the profiler trace "
          "that was recorded with it."};
}

// Chakra's protobuf messages each follow their length. The first has an attribute named "schema".
bool opens_like_chakra(std::string_view head) {
  constexpr size_t kReach = 64;
  return contains(head.substr(0, kReach), "\n\x06schema");
}

// Logs also open with a bracket, so look at what follows it.
bool opens_like_json(std::string_view text) {
  if (text.empty()) return true;  // for the reader of traces to explain
  const std::string_view next = trim(text.substr(1)).substr(0, 1);
  return (text.front() == '{' && contains("\"}", next)) || (text.front() == '[' && contains("{]", next));
}

bool is_binary_control(char c) { return c > 0 && c < ' ' && !contains("\a\b\t\n\v\f\r\x1b", {&c, 1}); }

// A log has a hole full of NUL where a file server lost a write, and opens with one if it was truncated while
// the job wrote on. Binary formats have NUL in many places, other control characters, or no lines.
bool opens_like_text(Window& window) {
  constexpr size_t kSample = 512;
  constexpr size_t kMostHoles = 2;
  std::string_view head = window.peek(kHeadBytes);
  if (head.substr(0, kSample).find('\0') == std::string_view::npos) return true;
  while (head.starts_with('\0')) {
    window.consume(std::min(head.size(), head.find_first_not_of('\0')));
    head = window.peek(kHeadBytes);
  }
  const std::string_view sample = head.substr(0, kSample);
  size_t holes = 0;
  for (size_t at = sample.find('\0'); at != std::string_view::npos;
       at = sample.find('\0', sample.find_first_not_of('\0', at))) {
    ++holes;
  }
  return holes <= kMostHoles && contains(head, "\n") && std::ranges::none_of(sample, is_binary_control);
}

// If the file has to be reported, its owner should learn that it would run code.
Rejection reject_other_pickle(std::string_view head) {
  try {
    parse_pickle(head);
  } catch (const RefusedOpcode& error) {
    return refused(error, Rejection::kForeign);
  } catch (const DocumentError& error) {
    if (head.size() < kHeadBytes) return foreign(error.what());
  }
  return foreign("a pickle that is not a Flight Recorder dump");
}

Rejection explain_no_events(const StreamReport& report, bool looks_like_trace, int64_t foreign_spans) {
  if (foreign_spans > 0)
    return {Rejection::kOtherTrace,
            foreign("a Chrome trace from neither PyTorch's nor XLA's profiler").message};
  if (looks_like_trace && report.damaged()) {
    return {Rejection::kBrokenTrace, "no event could be read: " + report.describe()};
  }
  if (looks_like_trace) {
    return {Rejection::kBrokenTrace,
            "the trace holds no events. Check that the job ran long enough to reach the profiler's active "
            "steps."};
  }
  if (!report.fault.empty()) return {Rejection::kUnreadable, report.describe()};
  if (report.empty) {
    return {Rejection::kUnreadable,
            "the file is empty (0 bytes of text). Check that the job finished writing it and that the disk "
            "is not full."};
  }
  if (!report.is_json) return foreign(kNotJson);
  if (report.stop && !report.stopped_at_limit) return {Rejection::kUnreadable, report.describe()};
  if (report.stray.count > 0)
    return foreign(
        fmt::format("JSON that is malformed at byte {}, and has no trace events", report.stray.first_offset));
  return rejection_for(OtherFormat{});
}

// A file that cannot be opened is one whose bytes end at once.
StreamReport stream(const std::filesystem::path& path, ChromeTraceHandler& handler, size_t window_bytes) {
  std::unique_ptr<ByteSource> source;
  try {
    source = open_text(path);
  } catch (const std::system_error& error) {
    return {.fault = error.code().message()};
  }
  return read_chrome_trace(std::move(source), handler, window_bytes);
}

void note_damage(const StreamReport& report, std::span<TraceInfo> traces) {
  int64_t events = 0;
  for (const TraceInfo& trace : traces) events += trace.header.events;
  traces.front().header.dropped_events += report.skipped.count;
  for (TraceInfo& trace : traces) {
    TraceHeader& header = trace.header;
    header.cut_short |= !report.event_array_closed;
    if (report.damaged()) {
      header.damage = fmt::format("{} Kept {}.{}{}", report.describe(), counted(events, "whole event"),
                                  header.damage.empty() ? "" : " ", header.damage);
    }
  }
}

Reading read_xla(const std::filesystem::path& path, const XlaLayout& layout, PartSinks& sinks,
                 const Classifier& classifier, size_t window_bytes) {
  constexpr int64_t kMostExported = 1'000'000;
  XlaLayout::Plan plan = layout.plan();
  if (plan.devices.size() > kMaxParts) return too_many_ranks();
  if (plan.devices.empty()) {
    return Rejection{Rejection::kBrokenTrace,
                     "the XLA trace holds no operation of a TPU or GPU. Record it on one, and call "
                     "block_until_ready() before the profiler stops."};
  }
  XlaHandler handler(std::move(plan), sinks, classifier);
  const StreamReport report = stream(path, handler, window_bytes);
  std::vector<TraceInfo> traces = std::move(handler).finish();
  if (std::ranges::all_of(traces, [](const TraceInfo& trace) { return trace.header.events == 0; }))
    return explain_no_events(report, true, 0);
  if (layout.spans() == kMostExported) {
    for (TraceInfo& trace : traces) {
      trace.header.cut_short = true;
      trace.header.damage =
          "XLA's exporter stopped at its limit of a million events. Record fewer steps, or raise "
          "TF_PROFILER_TRACE_VIEWER_MAX_EVENTS.";
    }
  }
  note_damage(report, traces);
  return traces;
}

Reading read_shared(const std::filesystem::path& path, PartSinks& sinks, const Classifier& classifier,
                    size_t window_bytes) {
  SharedTraceHandler handler(sinks.of(0), classifier);
  try {
    const StreamReport report = stream(path, handler, window_bytes);
    std::vector<TraceInfo> traces;
    if (traces.emplace_back(std::move(handler).finish()).header.events == 0 && report.damaged())
      return explain_no_events(report, true, 0);
    note_damage(report, traces);
    return traces;
  } catch (const SharedFileError& error) {
    return Rejection{Rejection::kBrokenTrace, error.what()};
  }
}

Reading read_operation_timeline(const std::filesystem::path& path, PartSinks& sinks,
                                const Classifier& classifier, size_t window_bytes) {
  OperationTimelineHandler handler;
  const StreamReport report = stream(path, handler, window_bytes);
  Reading reading = std::move(handler).finish(sinks, classifier);
  if (auto* traces = std::get_if<std::vector<TraceInfo>>(&reading)) {
    if (std::ranges::all_of(*traces, [](const TraceInfo& trace) { return trace.header.events == 0; }))
      return explain_no_events(report, true, 0);
    note_damage(report, *traces);
  }
  return reading;
}

// Most traces are Kineto's, so that reader goes first.
Reading read_json(const std::filesystem::path& path, PartSinks& sinks, const Classifier& classifier,
                  size_t window_bytes) {
  KinetoHandler handler(sinks.of(0), classifier);
  StreamReport report;
  try {
    report = stream(path, handler, window_bytes);
  } catch (const OtherFormat& format) {
    if (format.kind == OtherFormat::kSharedTrace) return read_shared(path, sinks, classifier, window_bytes);
    if (format.kind == OtherFormat::kOperationTimeline)
      return read_operation_timeline(path, sinks, classifier, window_bytes);
    return rejection_for(format);
  }

  const bool looks_like_trace = handler.looks_like_trace();
  const int64_t foreign_spans = handler.foreign_spans();
  const XlaLayout layout = handler.xla_layout();
  std::vector<TraceInfo> traces;
  if (traces.emplace_back(std::move(handler).finish()).header.events > 0) {
    note_damage(report, traces);
    return traces;
  }
  if (!layout.is_xla()) return explain_no_events(report, looks_like_trace, foreign_spans);
  if (report.damaged() && layout.plan().devices.empty()) return explain_no_events(report, true, 0);
  return read_xla(path, layout, sinks, classifier, window_bytes);
}

}  // namespace

Rejection cannot_read(const std::system_error& error) {
  return {Rejection::kUnreadable,
          fmt::format("cannot be read: {}. Check its permissions, and its target if it is a link.",
                      error.code().message())};
}

Rejection foreign(std::string_view what) {
  return {
      Rejection::kForeign,
      fmt::format(
          "{}. Lockstep reads PyTorch profiler traces (export_chrome_trace), XLA trace JSON, Nsight Systems "
          "SQLite exports, operation timelines, Flight Recorder dumps, logs with NCCL's lines, and vLLM's "
          "and SGLang's benchmark "
          "results; rename or remove the file if it is none of these.",
          what)};
}

Rejection refused(const Error& cause, Rejection::Kind kind) {
  return {kind,
          fmt::format("refused, because {}; a Flight Recorder dump never does. Do not load it in Python. "
                      "Take the dump again, or remove the file.",
                      cause.what())};
}

std::variant<Format, Rejection> recognise(const std::filesystem::path& path) {
  try {
    Window window(open_text(path), kHeadBytes);
    const std::string_view head = window.peek(kHeadBytes);
    if (starts_with_any(head, {kDatabaseMagic, kCallLogMagic})) return Format::kTrace;
    if (!head.starts_with('{')) {
      if (std::optional<Rejection> unconverted = reject_unconverted(path, head))
        return std::move(*unconverted);
      if (const std::optional<std::string_view> message = explain_wrapper(head))
        return Rejection{Rejection::kForeign, std::string(*message)};
    }
    if (opens_like_chakra(head)) return rejection_for({OtherFormat::kExecutionTrace});
    if (opens_like_pickle(head)) {
      if (opens_like_dump(head)) return Format::kDump;
      return reject_other_pickle(head);
    }
    if (opens_like_shared_dump(head)) return Format::kDump;
    if (opens_like_json(trim(head)))
      return trim(head).starts_with('{') && opens_like_dump(head) ? Format::kDump : Format::kTrace;
    if (opens_like_text(window)) return Format::kText;
    return foreign(kNotJson);
  } catch (const std::system_error& error) {
    return cannot_read(error);
  } catch (const OverLimit& limit) {
    return over_limit(limit);
  }
}

Rejection ordinary_text() { return foreign(fmt::format("{}, and NCCL wrote no line in it", kNotJson)); }

Rejection over_limit(const Error& limit) {
  return {Rejection::kBrokenTrace, fmt::format("refused, because {}", limit.what())};
}

Rejection too_many_ranks() {
  return {
      Rejection::kBrokenTrace,
      fmt::format("the file holds more than the limit of {} ranks. Record a file for each host.", kMaxParts)};
}

Reading read_trace(const std::filesystem::path& path, PartSinks& sinks, const Classifier& classifier,
                   size_t window_bytes) {
  std::string head;
  try {
    constexpr size_t kLongestMagic = std::max(kDatabaseMagic.size(), kCallLogMagic.size());
    head = Window(open_text(path), kLongestMagic).peek(kLongestMagic);
  } catch (const std::system_error& error) {
    return cannot_read(error);
  }
  Reading reading;
  try {
    if (head.starts_with(kDatabaseMagic)) {
      reading = read_nsight(path, sinks, classifier);
    } else if (head.starts_with(kCallLogMagic)) {
      reading = read_call_log(path, sinks.of(0));
    } else {
      reading = read_json(path, sinks, classifier, window_bytes);
    }
  } catch (const OverLimit& limit) {
    return over_limit(limit);
  } catch (const NewerFormat& newer) {
    return Rejection{Rejection::kBrokenTrace, newer.what()};
  }
  if (auto* traces = std::get_if<std::vector<TraceInfo>>(&reading)) {
    int32_t part = 0;
    for (TraceInfo& trace : *traces) {
      trace.header.part = part++;
      trace.header.parts = static_cast<int32_t>(traces->size());
    }
  }
  return reading;
}

}  // namespace lockstep::parse
