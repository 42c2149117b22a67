#include "stages/parse/json_trace.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.h"
#include "stages/parse/kineto.h"
#include "stages/parse/operation_timeline.h"
#include "stages/parse/shared_files.h"
#include "stages/parse/xla.h"

namespace lockstep::parse {
namespace {

constexpr std::string_view kNoEvents = "JSON without trace events";

bool are_empty(std::span<const TraceInfo> traces) {
  return std::ranges::all_of(traces, [](const TraceInfo& trace) { return trace.header.events == 0; });
}

// For a file that surely is a trace.
Rejection empty_trace(const StreamReport& report) {
  if (report.damaged()) return {Rejection::kBrokenTrace, "no event could be read: " + report.describe()};
  return {
      Rejection::kBrokenTrace,
      "the trace holds no events. Check that the job ran long enough to reach the profiler's active steps."};
}

Rejection explain_no_events(const StreamReport& report, bool looks_like_trace, int64_t foreign_spans) {
  if (foreign_spans > 0)
    return {Rejection::kOtherTrace,
            foreign("a Chrome trace from neither PyTorch's nor XLA's profiler").message};
  if (looks_like_trace) return empty_trace(report);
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
  return foreign(kNoEvents);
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
  if (are_empty(traces)) return empty_trace(report);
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
      return empty_trace(report);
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
    if (are_empty(*traces)) return empty_trace(report);
    note_damage(report, *traces);
  }
  return reading;
}

}  // namespace

Rejection execution_trace() {
  return {Rejection::kCompanion,
          "an execution trace, which records what depends on what, and no timeline. Give the profiler trace "
          "that was recorded with it."};
}

// Most traces are Kineto's, so that reader goes first.
Reading read_json_trace(const std::filesystem::path& path, PartSinks& sinks, const Classifier& classifier,
                        size_t window_bytes) {
  KinetoHandler handler(sinks.of(0), classifier);
  StreamReport report;
  try {
    report = stream(path, handler, window_bytes);
  } catch (const OtherFormat& format) {
    if (format.kind == OtherFormat::kSharedTrace) return read_shared(path, sinks, classifier, window_bytes);
    if (format.kind == OtherFormat::kOperationTimeline)
      return read_operation_timeline(path, sinks, classifier, window_bytes);
    return format.kind == OtherFormat::kExecutionTrace ? execution_trace() : foreign(kNoEvents);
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
  if (report.damaged() && layout.plan().devices.empty()) return empty_trace(report);
  return read_xla(path, layout, sinks, classifier, window_bytes);
}

}  // namespace lockstep::parse
