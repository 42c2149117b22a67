#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "core/exchange.h"
#include "core/work.h"
#include "pipeline/metric_files.h"
#include "pipeline/model_file.h"
#include "pipeline/plan.h"
#include "pipeline/shard_cache.h"
#include "schedulers/work_queue.h"
#include "storage/catalog.h"

namespace lockstep::pipeline {

// Raise it when the same shards would give another alignment, verdict or finding. Stored runs are then
// redone.
constexpr int32_t kDiagnosisVersion = 4;

// What all runs of a job are analysed with.
struct Means {
  const ShardCache& cache;
  std::span<const UserMetric> user_metrics;
  const ModelFile* model = nullptr;  // the one that the job was given
  std::filesystem::path folder;      // with the calls and the other models; empty to store nothing
};

// What is to be worked out for one run.
struct Assignment {
  Manifest manifest;
  Redone parts;
  std::string cause_model;  // a digest; empty for the rules
  bool is_stored = false;   // its traces are not at hand, so its failure must not end the job
  // What SQL needs of the parts that are not redone.
  std::vector<storage::RankEntry> ranks;
  std::vector<StepRow> steps;
  std::optional<ReplaySummary> replay;  // the stored one, if it still holds

  void serialize(auto& archive) { archive(manifest, parts, cause_model, is_stored, ranks, steps, replay); }
};

// The manifest's run, with the parts that were asked for.
struct AnalysedRun {
  RunResult result;
  std::vector<storage::RankEntry> ranks;  // in order of rank, if its calls were redone
  std::string failure;                    // a warning, in place of all that

  void serialize(auto& archive) { archive(result, ranks, failure); }
};

struct Analysis {
  std::vector<AnalysedRun> runs;  // on the root, in order of name
  std::exception_ptr stop;        // on every process, if a signal left some runs undone
};

// Collective. Takes each run through alignment, metrics and diagnosis, as far as it is assigned.
//
// The whole team works on each large run in turn. Small runs would spend that time on messages, so each is
// given to a single thread, which runs the same code as a team of one.
Analysis analyse_runs(const Team& team, std::span<const Assignment> assignments, const Means& means,
                      const schedulers::ProgressObserver& observer);

// Diagnosis and all metrics, with the calls only if SQL may read them.
Redone all_parts(std::span<const UserMetric> user_metrics);

// The warning for a stored run that stays stale.
std::string cannot_update(std::string_view run, std::string_view cause);

}  // namespace lockstep::pipeline
