#pragma once

#include <filesystem>
#include <functional>

#include "tuning/search/limits.h"
#include "tuning/search/objective.h"
#include "tuning/search/policy.h"

// CCL-Search's tuning file, and what Lockstep adds to it. docs/search.md lists the keys.
namespace lockstep::search {

enum class LauncherKind : uint8_t { kLocal, kSlurm };
constexpr auto spellings(LauncherKind) { return spelled("local", "slurm"); }

// Of all the trials in a folder, whichever command ran them.
struct Budget {
  std::optional<int64_t> trials;
  std::optional<Nanos> time;
  std::optional<double> gpu_hours;
};

struct Tuning {
  std::filesystem::path folder;  // the file's, absolute
  Space space;
  Objective objective;
  std::optional<Config> first;
  int64_t repeats = 1;
  int64_t parallel = 1;
  Budget budget;
  std::optional<int64_t> patience;
  Nanos time_limit = 1h;
  PolicyKind policy = PolicyKind::kModel;
  std::string agent;  // a command, which takes the policy's place
  uint64_t seed = 0;
  LauncherKind launcher = LauncherKind::kLocal;
  std::vector<std::string> sbatch_options;
  std::filesystem::path publish_dir;  // absolute, or empty for none
};

using Warn = std::function<void(const std::string&)>;

// Throws UsageError for whatever would waste a job. Warnings come first, since one may explain the error.
Tuning read_tuning(const std::filesystem::path& path, const Warn& warn);

// Seconds, a number with one of s, m, h and d, or H:MM:SS. Nothing unless it is positive.
std::optional<Nanos> parse_duration(std::string_view text);

}  // namespace lockstep::search
