#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/card.h"
#include "core/communication.h"
#include "core/error.h"
#include "core/features.h"
#include "core/replay.h"
#include "core/traffic.h"
#include "core/units.h"

// What the pipeline finds: the content of results.h5, from which every other output is made. Each field is
// described in docs/results-format.md. Nothing in a RunResult depends on the clock, the output path, the
// cache, or the number of processes and threads.
namespace lockstep {

enum class Status : uint8_t { kOk, kPartial, kFailed };
constexpr auto spellings(Status) { return spelled("ok", "partial", "failed"); }

enum class Verdict : uint8_t { kHealthy, kDegraded, kHung, kUnknown };
constexpr auto spellings(Verdict) { return spelled("healthy", "degraded", "hung", "unknown"); }

enum class FindingKind : uint8_t { kSlowRank, kSlowCollective, kImbalance, kHang };
constexpr auto spellings(FindingKind) { return spelled("slow_rank", "slow_collective", "imbalance", "hang"); }

enum class Cause : uint8_t {
  kCompute,
  kData,
  kPause,
  kHost,
  kNetwork,
  kUnknown,
  kStage,
  kNotEntered,
  kMismatch,
  kDeadlock,
  kStalled,
  kSilent,
};
constexpr auto spellings(Cause) {
  return spelled("compute", "data", "pause", "host", "network", "unknown", "stage", "not_entered", "mismatch",
                 "deadlock", "stalled", "silent");
}

enum class Layer : uint8_t { kApplication, kHost, kDevice, kLibrary, kNetwork };
constexpr auto spellings(Layer) { return spelled("application", "host", "device", "library", "network"); }

struct Finding {
  FindingKind kind = FindingKind::kSlowRank;
  Cause cause = Cause::kUnknown;
  Layer layer = Layer::kNetwork;
  RankSet ranks;  // the culprits, never their victims
  std::vector<std::string> hosts;
  std::vector<DeviceIndex> devices;  // one for each of `ranks`; empty if none is known
  double confidence = 0;
  Nanos lost{};                     // summed over the ranks that lost it
  std::optional<double> step_gain;  // s that a step would win if it were mended, by replay
  std::string summary;
  std::string next_step;
  std::string evidence;  // a JSON object

  void serialize(auto& archive) {
    archive(kind, cause, layer, ranks, hosts, devices, confidence, lost, step_gain, summary, next_step,
            evidence);
  }
};

enum class Better : uint8_t { kLower, kHigher };
constexpr auto spellings(Better) { return spelled("lower", "higher"); }

struct MetricInfo {
  std::string name;
  int32_t version = 1;
  std::string label;
  std::string unit;
  Better better = Better::kLower;
  std::string category;
  std::string description;
};

// What a run is made of.
enum class ArtifactKind : uint8_t { kTraces, kCard, kLaunchScripts };
constexpr auto spellings(ArtifactKind) { return spelled("traces", "card", "launch_scripts"); }

struct Artifact {
  ArtifactKind kind = ArtifactKind::kTraces;
  std::string file;  // empty for the traces, whose digest is that of all of the run's inputs
  std::string digest;

  void serialize(auto& archive) { archive(kind, file, digest); }
};

struct MetricValue {
  std::string name;
  int32_t version = 1;
  std::string unit;
  std::optional<double> value;
  int32_t ranks = 0;   // how many the value covers
  std::string reason;  // why there is no value, or why it leaves ranks out
  std::string detail;  // what else it takes to read the value: a name, an assumption
  std::string source;  // the capture that it comes from: a Profiler's spelling, "nccl_log" or "benchmark"
  bool used_card = false;

  void serialize(auto& archive) {
    archive(name, version, unit, value, ranks, reason, detail, source, used_card);
  }
};

struct RankMetric {
  TraceRank rank;
  std::string name;
  double value = 0;

  void serialize(auto& archive) { archive(rank, name, value); }
};

struct InputRow {
  std::string file;
  TraceRank rank;
  std::string digest;
  int64_t events = 0;
  int64_t dropped_events = 0;
  int32_t part = 0;    // of a file that holds several ranks
  std::string source;  // as in MetricValue, or "flight_recorder"

  void serialize(auto& archive) { archive(file, rank, digest, events, dropped_events, part, source); }
};

struct RankRow {
  TraceRank rank;
  std::string host;
  DeviceIndex device = kNoDevice;
  int32_t stage = -1;    // of a pipeline
  Nanos clock_offset{};  // how far its clock is ahead, at its first call
  double clock_drift = 0;
  Nanos clock_error{};
  int64_t calls = 0;
  int64_t matched_calls = 0;
  Nanos wait{};
  Nanos transfer{};
  Nanos blame{};                  // others' waiting that began with this rank's own work
  std::optional<double> anomaly;  // own work over that of its peers, minus one

  void serialize(auto& archive) {
    archive(rank, host, device, stage, clock_offset, clock_drift, clock_error, calls, matched_calls, wait,
            transfer, blame, anomaly);
  }
};

// Where one rank's time went in one step. The six parts add up to `duration`.
struct StepRow {
  TraceRank rank;
  StepId step;
  Nanos start{};
  Nanos duration{};
  Nanos compute{};
  Nanos loading{};
  Nanos idle{};
  Nanos wait{};
  Nanos transfer{};
  Nanos other_communication{};
  Nanos copies{};  // the part of `compute` in which the device only copied

  [[nodiscard]] Nanos own_work() const { return compute + loading + idle; }
  void serialize(auto& archive) {
    archive(rank, step, start, duration, compute, loading, idle, wait, transfer, other_communication, copies);
  }
};

struct GroupRow {
  GroupKey key;
  Group group;
  bool inferred = false;  // the calls did not name it

  void serialize(auto& archive) { archive(key, group, inferred); }
};

enum class MatchBasis : uint8_t { kSequence, kOrderInStep, kOrderInCapture, kTime };
constexpr auto spellings(MatchBasis) {
  return spelled("sequence", "order_in_step", "order_in_capture", "time");
}

struct CollectiveRow {
  CollectiveKey key;
  GroupKey group;
  StepId step;
  Op op = Op::kOther;
  MatchBasis basis = MatchBasis::kOrderInStep;
  ByteCount size = kUnknownSize;
  int32_t ranks = 0;  // the members whose call was found
  TraceRank last_rank;
  TraceRank late_end_rank = kNoRank;  // it ended well after the others, in an operation that ends together
  Nanos start{};                      // of the first member
  Nanos start_spread{};
  Nanos end_spread{};
  Nanos transfer{};  // the members' median
  Nanos wait{};      // the members' sum

  void serialize(auto& archive) {
    archive(key, group, step, op, basis, size, ranks, last_rank, late_end_rank, start, start_spread,
            end_spread, transfer, wait);
  }
};

// All launches of one kernel, on all ranks.
struct KernelRow {
  std::string name;
  bool communicates = false;
  int64_t launches = 0;
  Nanos total{};
  Nanos measured{};  // of those launched in the measured steps

  void serialize(auto& archive) { archive(name, communicates, launches, total, measured); }
};

// How much of the run the verdict rests on.
struct Coverage {
  int64_t steps = 0;
  int64_t calls = 0;  // collective calls, summed over ranks
  int64_t matched_calls = 0;
  int64_t unobserved_calls = 0;  // unmatched, and made while some rank was not recording
  int64_t point_to_point_calls = 0;
  int64_t matched_point_to_point_calls = 0;
  int64_t collectives = 0;
  int64_t uneven_collectives = 0;  // those with a `late_end_rank`
  Nanos clock_error{};
  Nanos exposed_wait{};  // the sum of the next four
  Nanos rank_wait{};
  Nanos transfer_wait{};
  Nanos pipeline_wait{};
  Nanos unexplained_wait{};

  void serialize(auto& archive) {
    archive(steps, calls, matched_calls, unobserved_calls, point_to_point_calls, matched_point_to_point_calls,
            collectives, uneven_collectives, clock_error, exposed_wait, rank_wait, transfer_wait,
            pipeline_wait, unexplained_wait);
  }
};

struct RunResult {
  std::string name;
  uint64_t location = 0;  // a hash of its folder's path, which tells apart runs of one name
  Status status = Status::kFailed;
  bool archived = false;  // some or all of its files are gone
  Verdict verdict = Verdict::kUnknown;
  std::string verdict_reason;  // why it is unknown
  int32_t ranks_read = 0;
  int32_t world_size = 0;
  std::string device;
  std::string job_id;       // the scheduler's
  std::string cause_model;  // the digest of the file that judged in place of the rules
  Nanos captured_at{};      // since the Unix epoch; the origin of every other time in the run
  Coverage coverage;
  Card card;
  std::vector<MetricValue> metrics;
  std::vector<Finding> findings;
  std::vector<Problem> problems;
  std::vector<InputRow> inputs;
  std::vector<RankRow> ranks;
  std::vector<RankMetric> rank_metrics;
  std::vector<RankFeatures> features;
  std::vector<StepRow> steps;
  std::vector<GroupRow> groups;
  std::vector<CollectiveRow> collectives;
  std::vector<Artifact> artifacts;
  std::vector<KernelRow> kernels;  // the costliest first
  // Summed over ranks, which turns the sums of `kernels` into means. Without steps, a rank counts as one.
  int64_t measured_steps = 0;
  Traffic traffic;
  ReplaySummary replay;

  void serialize(auto& archive) {
    archive(name, location, status, archived, verdict, verdict_reason, ranks_read, world_size, device, job_id,
            cause_model, captured_at, coverage, card, metrics, findings, problems, inputs, ranks,
            rank_metrics, features, steps, groups, collectives, artifacts, kernels, measured_steps, traffic,
            replay);
  }
};

struct Results {
  std::vector<MetricInfo> metric_info;
  std::vector<RunResult> runs;  // sorted by name
};

}  // namespace lockstep
