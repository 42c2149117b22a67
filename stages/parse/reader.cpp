#include "stages/parse/reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/formats.h"
#include "core/text.h"
#include "stages/parse/call_log.h"
#include "stages/parse/database.h"
#include "stages/parse/flight_recorder.h"
#include "stages/parse/json_trace.h"
#include "stages/parse/limits.h"
#include "stages/parse/nsight.h"
#include "stages/parse/pickle.h"
#include "stages/parse/shared_files.h"
#include "stages/parse/unconverted.h"
#include "stages/parse/window.h"
#include "stages/parse/wrappers.h"

namespace lockstep::parse {
namespace {

constexpr size_t kHeadBytes = size_t{64} << 10;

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

Reading read_by_magic(const std::filesystem::path& path, PartSinks& sinks, const Classifier& classifier,
                      size_t window_bytes) {
  constexpr size_t kLongestMagic = std::max(kDatabaseMagic.size(), kCallLogMagic.size());
  std::string head;
  try {
    head = Window(open_text(path), kLongestMagic).peek(kLongestMagic);
  } catch (const std::system_error& error) {
    return cannot_read(error);
  }
  if (head.starts_with(kDatabaseMagic)) return read_nsight(path, sinks, classifier);
  if (head.starts_with(kCallLogMagic)) return read_call_log(path, sinks.of(0));
  return read_json_trace(path, sinks, classifier, window_bytes);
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
          "and SGLang's benchmark results; rename or remove the file if it is none of these.",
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
    if (opens_like_chakra(head)) return execution_trace();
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
                   size_t window_bytes) try {
  Reading reading = read_by_magic(path, sinks, classifier, window_bytes);
  if (auto* traces = std::get_if<std::vector<TraceInfo>>(&reading)) {
    int32_t part = 0;
    for (TraceInfo& trace : *traces) {
      trace.header.part = part++;
      trace.header.parts = static_cast<int32_t>(traces->size());
    }
  }
  return reading;
} catch (const OverLimit& limit) {
  return over_limit(limit);
} catch (const NewerFormat& newer) {
  return Rejection{Rejection::kBrokenTrace, newer.what()};
}

}  // namespace lockstep::parse
