#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <variant>

#include "core/trace.h"
#include "stages/parse/chrome_trace.h"

namespace lockstep::parse {

// Part of a shard's cache key. Raise it when the same file would give other tables, names or roles.
constexpr int kReaderVersion = 2;

// Why a file gave no events.
struct Rejection {
  enum Kind : uint8_t {
    kCompanion,    // something that profilers write beside their traces
    kForeign,      // some other format
    kUnreadable,   // nobody can tell what it is
    kBrokenTrace,  // surely a trace
  };
  Kind kind = kForeign;
  std::string message;

  void serialize(auto& archive) { archive(kind, message); }
};

using Reading = std::variant<TraceInfo, Rejection>;

Rejection cannot_read(const std::system_error& error);

// Turns down, after reading only its first block, a file that read_trace() would surely turn down.
std::optional<Rejection> reject_by_opening(const std::filesystem::path& path);

// Reads a trace in any known format and encoding. A damaged file yields its whole events, and
// TraceHeader::damage. Throws only what the sink throws.
[[nodiscard]] Reading read_trace(const std::filesystem::path& path, EventSink& sink,
                                 size_t window_bytes = kWindowBytes);

}  // namespace lockstep::parse
