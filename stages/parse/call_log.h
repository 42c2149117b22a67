#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "core/probed.h"
#include "stages/parse/reader.h"

// The file in which a collector stores one rank's calls; see docs/formats.md. It is only ever appended to,
// and can be read at any time.
namespace lockstep::parse {

constexpr std::string_view kCallLogMagic = "LOCKSTEP CALLS";

// These give the bytes to append. `rows` is how many of the rank's queue the log then covers.
std::string open_call_log(const ProbedRank& rank, uint64_t rows);
std::string log_group(const ProbedGroup& group, uint64_t rows);
std::string log_calls(std::span<const ProbedCall> calls, uint64_t rows);

// What it takes to go on with a log.
struct CallLogEnd {
  RingId ring;
  uint64_t rows = 0;
  uint64_t bytes = 0;  // up to the end of the last whole frame
};

// Nothing if there is no such log. Reads only its two ends, unless a write was cut short.
std::optional<CallLogEnd> find_call_log_end(const std::filesystem::path& path);

Reading read_call_log(const std::filesystem::path& path, EventSink& sink);

}  // namespace lockstep::parse
