#pragma once

#include <nlohmann/json_fwd.hpp>

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

// The small files in which a search keeps its state.
namespace lockstep::search {

using Json = nlohmann::ordered_json;

// Throws Error unless it is one JSON object.
Json parse_record(std::string_view text, std::string_view where);
Json read_record(const std::filesystem::path& path);

// Adds "hash": the SHA-256 of the line that the rest makes.
Json sealed(Json record);
[[nodiscard]] bool is_sealed(const Json& record);

// By their paths from `folder`. Links are followed, as the pipeline follows them.
std::map<std::string, std::filesystem::path> files_below(const std::filesystem::path& folder);
// {PATH: SHA-256} of those.
Json digests_below(const std::filesystem::path& folder);

}  // namespace lockstep::search
