#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/exchange.h"
#include "core/regression.h"
#include "core/results.h"
#include "core/work.h"
#include "pipeline/metric_files.h"
#include "pipeline/upkeep/cleanup.h"
#include "schedulers/work_queue.h"

// The main job: parse, anonymize, align, measure, diagnose, publish.
namespace lockstep::pipeline {

enum class Phase : uint8_t { kReading, kAnalysing };

struct Request {
  std::vector<std::filesystem::path> paths;  // none to work from the output folder alone
  std::string policy = "internal";
  std::filesystem::path key_file;  // these two are for policy `public`
  std::filesystem::path policy_file;
  std::filesystem::path model;       // of causes; empty for the rules, or without `paths`, for each run's own
  std::filesystem::path classifier;  // names of kernels and steps beyond the built-in ones; may be empty
  std::filesystem::path metrics_dir;  // users' metrics in SQL; empty for those that the folder has
  std::filesystem::path config;       // CCL-Bench's list of more paths; may be empty
  std::filesystem::path trace_root;   // where those have moved
  std::filesystem::path repairs;      // empty for those that the folder has
  std::string since;                  // see dashboards::Window
  std::string push;                   // a Pushgateway's URL; may be empty
  std::string webhook;                // likewise
  bool force = false;                 // redo even what is not stale
  bool dry_run = false;               // only find out what is
  bool prune = false;                 // then delete the unused shards
  // Called often, on the root's main thread.
  std::function<void(Phase, const schedulers::Progress&)> observer;
};

// On the root only.
struct Outcome {
  std::vector<RunResult> runs;          // those that were found under the request's paths
  std::vector<Regression> regressions;  // among those
  int64_t stored_runs = 0;              // all in the folder
  int64_t left_stale = 0;               // for lack of their shards
  int64_t missing_traces = 0;           // that the config lists
  Work work;                            // of a dry run: what it would be
  std::vector<std::string> unparsed;    // the files that a dry run would have had to parse
  std::vector<std::string> newly_archived;
  std::vector<std::string> warnings;
  std::string redactions;  // under policy `public`: what was kept, renamed and dropped
  Pruned pruned;
  Costs costs;
};

// Collective. Brings the output folder up to date: adds the runs under the request's paths, and redoes what
// is stale in any run, and nothing else. Throws AgreedFailure, having published nothing, if the request
// cannot be met; or, having published the runs that were finished, if a signal has stopped it.
Outcome process(const Team& team, const Request& request, const std::filesystem::path& out);

}  // namespace lockstep::pipeline
