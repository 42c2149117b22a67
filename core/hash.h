#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace lockstep {

// These hashes name things in stored files and between processes, so unlike std::hash they never vary.
// None of them is cryptographic.

uint64_t hash_text(std::string_view text);

// Folds integers into `seed`, in order.
constexpr uint64_t hash_combine(uint64_t seed, auto... values) {
  const auto fold = [&seed](uint64_t value) {  // SplitMix64's finaliser
    seed = (seed * 0x9e3779b97f4a7c15) + value + 1;
    seed = (seed ^ (seed >> 30)) * 0xbf58476d1ce4e5b9;
    seed = (seed ^ (seed >> 27)) * 0x94d049bb133111eb;
    seed ^= seed >> 31;
  };
  (fold(static_cast<uint64_t>(values)), ...);
  return seed;
}

// XXH3-128 of the file's bytes as 32 hex digits, as `xxh128sum` prints it. Throws std::system_error.
std::string digest_file(const std::filesystem::path& path);

}  // namespace lockstep
