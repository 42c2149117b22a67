#pragma once

#include <filesystem>
#include <map>

#include "core/card.h"
#include "tuning/search/space.h"

namespace lockstep::search {

using Variables = std::map<std::string, std::string>;

// The job that is tuned: its card and run script, as they were when the search started.
struct Recipe {
  Card card;
  std::string card_digest;
  std::string name;                 // $WORKLOAD_NAME
  std::filesystem::path script;     // absolute
  std::filesystem::path directory;  // in which it runs
  std::string script_text;

  // What is allowed, but will probably fail every trial.
  [[nodiscard]] std::vector<std::string> doubts() const;
  // Throws Error if the script has been edited since.
  void require_same_script() const;

  // A script that runs one trial again, from `copy` beside it if the run script has changed or gone.
  [[nodiscard]] std::string launch_script(const Variables& variables, std::string_view copy) const;
};

// Throws UsageError.
Recipe read_recipe(const std::filesystem::path& card);

// Each key, in upper case, with its value.
Variables variables_of(const Config& config, const Space& space);

}  // namespace lockstep::search
