#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/work.h"
#include "pipeline/plan.h"
#include "pipeline/upkeep/holdings.h"

namespace lockstep::pipeline {

// One run of the folder that a job will publish.
struct Item {
  std::optional<RunResult> stored;
  storage::RunEntry entry;           // that goes with `stored`
  std::optional<Manifest> manifest;  // if its files were found; otherwise once it turns out to be stale
  bool is_found = false;
  bool is_unreadable = false;  // so it has problems to report, though it was not found whole
  bool is_newly_archived = false;
  std::string warning;
  Redone redo;

  [[nodiscard]] const std::string& name() const { return manifest ? manifest->run.name : stored->name; }
};

// The root's list of what there is and what is to be done.
struct Agenda {
  std::vector<Item> items;   // in order of name
  bool has_changed = false;  // results or catalog differ from those that are published
};

// What a job has found.
struct Search {
  std::span<const std::filesystem::path> roots;
  std::span<const SourceFile> files;  // in order of path
  std::vector<Manifest> runs;
  bool force = false;  // take them as they are, whatever the folder holds
};

// Pairs the found runs with the folder's, and names them. A held run that should have been found, or of which
// only a remnant was, stays as it is and is marked as archived.
Agenda make_agenda(Search search, Holdings held);

}  // namespace lockstep::pipeline
