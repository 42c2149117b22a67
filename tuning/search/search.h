#pragma once

#include <filesystem>

#include "tuning/search/recipe.h"
#include "tuning/search/tuning_file.h"

// Configuration search: propose, run, measure, record.
namespace lockstep::search {

struct Observer {
  std::function<void(const std::string&)> progress;
  Warn warn;
};

struct Conclusion {
  int64_t trials = 0;
  int64_t failures = 0;
  std::string stopped_by;
  std::string error;  // of the policy or the launcher; what had ended by then is kept
  std::string best;   // in words; empty if no trial has succeeded
  std::string head;   // the hash of the history's last line
};

// Goes on with the search in `out`, or starts one. On schedulers::stop_signal(), it ends its jobs and
// returns.
Conclusion run(const Tuning& tuning, const Recipe& recipe, const std::filesystem::path& out,
               const Observer& observer);

}  // namespace lockstep::search
