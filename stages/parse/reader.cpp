#include "stages/parse/reader.h"

#include <fmt/core.h>

#include "core/text.h"
#include "stages/parse/kineto.h"

namespace lockstep::parse {
namespace {

constexpr std::string_view kNotJson = "not a trace: no JSON document opens at byte 0";
constexpr std::string_view kForeignRemedy =
    "Lockstep reads PyTorch profiler traces (export_chrome_trace); rename or remove the file if it is not "
    "one.";

Rejection foreign(std::string_view what) {
  return {Rejection::kForeign, fmt::format("{}. {}", what, kForeignRemedy)};
}

Rejection rejection_for(OtherFormat format) {
  switch (format.kind) {
    case OtherFormat::kExecutionTrace:
      return {Rejection::kCompanion,
              "an execution trace, which has no times. Give the profiler trace that was recorded with it."};
    case OtherFormat::kFlightRecorder: return foreign("a Flight Recorder dump");
    default: return foreign("JSON without trace events");
  }
}

Rejection explain_no_events(const StreamReport& report, bool looks_like_trace, int64_t foreign_spans) {
  if (foreign_spans > 0) return foreign("a Chrome trace without PyTorch's event categories");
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
  return rejection_for(OtherFormat{});
}

}  // namespace

Rejection cannot_read(const std::system_error& error) {
  return {Rejection::kUnreadable,
          fmt::format("cannot be read: {}. Check its permissions, and its target if it is a link.",
                      error.code().message())};
}

std::optional<Rejection> reject_by_opening(const std::filesystem::path& path) {
  try {
    std::array<char, 256> head{};
    const std::string_view text = trim({head.data(), open_text(path)->read(head)});
    if (text.empty() || text.front() == '{' || text.front() == '[') return std::nullopt;
    return foreign(kNotJson);
  } catch (const std::system_error& error) {
    return cannot_read(error);
  }
}

Reading read_trace(const std::filesystem::path& path, EventSink& sink, size_t window_bytes) {
  std::unique_ptr<ByteSource> source;
  try {
    source = open_text(path);
  } catch (const std::system_error& error) {
    return cannot_read(error);
  }

  KinetoHandler handler(sink);
  StreamReport report;
  try {
    report = read_chrome_trace(std::move(source), handler, window_bytes);
  } catch (const OtherFormat& format) {
    return rejection_for(format);
  }

  const bool looks_like_trace = handler.looks_like_trace();
  const int64_t foreign_spans = handler.foreign_spans();
  TraceInfo info = std::move(handler).finish();
  TraceHeader& header = info.header;
  if (header.events == 0) return explain_no_events(report, looks_like_trace, foreign_spans);

  header.dropped_events += report.skipped.count;
  header.cut_short = !report.event_array_closed;
  if (report.damaged()) {
    header.damage = fmt::format("{} Kept {}.", report.describe(), counted(header.events, "whole event"));
  }
  return info;
}

}  // namespace lockstep::parse
