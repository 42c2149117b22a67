#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "pipeline/upkeep/agenda.h"
#include "pipeline/upkeep/file_index.h"

namespace lockstep::pipeline {

// What every run should have been worked out with.
struct Standard {
  const std::filesystem::path& folder;
  const FileIndex& index;
  std::span<const UserMetric> user_metrics;
  // These two are for the runs that were found, or for all if the job looks for none.
  std::optional<std::string> cause_model;  // a digest; empty for the rules, and nothing for each run's own
  bool force = false;
  bool looks_for_runs = true;
};

// Fills in each item's `redo`, and gives the stale ones a manifest. A run that is stale but lacks its shards
// is left as it is, with a warning; returns how many those are.
int find_stale(Agenda& agenda, const Standard& standard);

// Whether the parts that are to be redone can take the stored replay as it is.
bool replay_holds(const Item& item);

}  // namespace lockstep::pipeline
