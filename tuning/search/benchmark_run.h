#pragma once

#include <filesystem>

#include "tuning/search/recipe.h"
#include "tuning/search/trial.h"

// Turns what a script has left into a run that can stand on a leaderboard.
namespace lockstep::search {

struct RunOfTrial {
  const Recipe& recipe;
  const Space& space;
  const Trial& trial;  // its last job is meant
  const Config& config;
  std::string search_id;

  // The script's, but for TRACE_DIR.
  [[nodiscard]] Variables variables() const;
  // Before it has run.
  [[nodiscard]] double expected_devices() const;

  // Adds the true card, the launch script and a copy of the run script, and returns the job's devices. A card
  // that the script wrote moves to the job's folder. May be done again after a crash.
  [[nodiscard]] double furnish(bool has_traces) const;
};

// Copies a successful trial's runs into `destination`, under CCL-Search's names, unless they are there.
void publish_trial(const std::filesystem::path& out, const Json& record, const Recipe& recipe,
                   const Space& space, const std::filesystem::path& destination);

}  // namespace lockstep::search
