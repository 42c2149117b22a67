#pragma once

#include <filesystem>
#include <string_view>
#include <variant>

#include "core/records.h"
#include "stages/parse/reader.h"

// Dumps of PyTorch's Flight Recorder, as JSON or as a pickle: a ring of one rank's latest calls.
namespace lockstep::parse {

constexpr size_t kMaxDumpBytes = size_t{256} << 20;

// Whether the first bytes of a pickle or of JSON hold a key that only dumps have.
bool opens_like_dump(std::string_view head);

// A damaged dump is rejected whole: its last entries say where the rank stopped, and part of it would show
// the rank further behind than it is.
std::variant<RankRecord, Rejection> parse_dump(std::string_view bytes);
std::variant<RankRecord, Rejection> read_dump(const std::filesystem::path& path);

}  // namespace lockstep::parse
