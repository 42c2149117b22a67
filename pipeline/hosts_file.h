#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::pipeline {

// Each rank's host from a hosts.txt: either one line a rank, or the job's nodes, which then take equal blocks
// of ranks. Nodes may be written as Slurm does, "gpu-[001-004,010],login1". Throws Error if the text is
// neither, since a wrong host is worse than none.
std::vector<std::string> parse_hosts(std::string_view text, int32_t world_size);

// How many hosts it lists, and so how many ranks there are at least. Throws Error.
int32_t count_hosts(std::string_view text);

// Throws Error.
std::string read_hosts_file(const std::filesystem::path& path);

}  // namespace lockstep::pipeline
