#pragma once

#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "live/cluster/options.h"
#include "simulate/job.h"

// One function for each command. grammar/ fills in the options.
namespace lockstep::cli {

enum class Exit : int {
  kDone = 0,
  kFailed = 1,
  kUsage = 2,
  kIncomplete = 3,  // done, but some input was damaged, or the value asked for does not exist
  kStopped = 128,   // and the signal's number, as a shell would report it
};

// Prints the error, and returns the status that it calls for.
Exit report_failure(const std::exception& error);

std::string_view program_version();

struct ProcessOptions {
  std::vector<std::string> paths;
  std::string out;
  int threads = 0;  // 0 for this process's share of the cores
  std::string anonymize = "internal";
  std::string key_file;
  std::string policy_file;
  std::string model;
  std::string classifier;
  std::string metrics_dir;
  std::string config;
  std::string trace_root;
  std::string repairs;
  std::string since;
  std::string push;
  std::string webhook;
  bool strict = false;
  bool force = false;
  bool dry_run = false;
  bool prune = false;
  std::string stats;
};
// Without `paths` or a `config`, this is `reprocess`.
Exit run_process(const ProcessOptions& options);

struct MetricOptions {
  std::string trace;
  std::string run;
  std::string metric;
  std::string metrics_dir;
};
Exit run_metric(const MetricOptions& options);

struct MetricsOptions {
  std::string metrics_dir;
};
Exit run_metrics(const MetricsOptions& options);

struct QueryOptions {
  std::string folder;
  std::string sql;
  std::string run;
  bool json = false;
  double time_limit_seconds = 60;
};
Exit run_query(const QueryOptions& options);

struct DiffOptions {
  std::vector<std::string> paths;
  std::vector<std::string> runs;
  bool json = false;
};
Exit run_diff(const DiffOptions& options);

struct ServeOptions {
  std::string folder;
  std::string listen = "127.0.0.1:9750";
  std::string since;
};
Exit run_serve(const ServeOptions& options);

struct ExportOptions {
  std::string path;
  std::string run;
  std::string out;
  std::optional<std::string> ranks;
  std::optional<std::string> steps;
};
Exit run_export_perfetto(const ExportOptions& options);
Exit run_export_chakra(const ExportOptions& options);

struct ChakraOptions {
  std::string file;
};
Exit run_chakra(const ChakraOptions& options);

struct WhatIfOptions {
  std::string path;
  std::string run;
  std::string scale_up_bandwidth, scale_out_bandwidth, scale_up_latency, scale_out_latency, compute_speed;
  std::optional<int32_t> node_size;
  std::string algorithm;
  std::vector<std::string> kernel_speeds;
  std::string mend;
  bool without_stragglers = false;
  bool balanced = false;
  std::vector<std::string> sweeps;  // empty text for one without a knob
  std::vector<std::string> nccl_tests;
  size_t steps = 0;  // 0 for as many as are quick to replay
  int threads = 0;   // 0 for all cores
  bool json = false;
};
Exit run_whatif(const WhatIfOptions& options);

struct NetworkOptions {
  std::vector<std::string> paths;
  bool json = false;
};
Exit run_network(const NetworkOptions& options);

struct CardInitOptions {
  std::string path;
  std::string run;
  std::string workload;
};
Exit run_card_init(const CardInitOptions& options);

struct CardCheckOptions {
  std::vector<std::string> files;
};
Exit run_card_check(const CardCheckOptions& options);

Exit run_card_schema();
Exit run_card_workloads();

struct CheckOptions {
  std::string path;
  std::string run;
  bool json = false;
};
Exit run_check(const CheckOptions& options);

struct KeygenOptions {
  std::string file;
};
Exit run_keygen(const KeygenOptions& options);

struct ShareOptions {
  std::string path;
  std::vector<std::string> runs;
  std::string out;
  std::string key_file;
  std::string policy_file;
  std::string classifier;
  int threads = 0;  // 0 for all cores
};
Exit run_anonymize(const ShareOptions& options);
Exit run_publish(const ShareOptions& options);

struct VerifyOptions {
  std::string folder;
  std::string head;
};
Exit run_verify(const VerifyOptions& options);

struct RevealOptions {
  std::string folder;
  std::string key_file;
  std::vector<std::string> pseudonyms;
};
Exit run_reveal(const RevealOptions& options);

struct ForgetOptions {
  std::string folder;
  std::vector<std::string> runs;
};
Exit run_forget(const ForgetOptions& options);

struct PruneOptions {
  std::string folder;
  bool dry_run = false;
};
Exit run_prune(const PruneOptions& options);

struct TrainOptions {
  std::vector<std::string> paths;
  std::string labels;
  std::string out;
};
Exit run_train(const TrainOptions& options);

struct SimulateOptions {
  std::string out;
  std::string truth;
  bool plain = false;
  int threads = 0;  // 0 for all cores
  simulate::Job job;
  // The settings that need parsing, or whose default depends on the kind of job.
  std::string schedule = "1f1b";
  std::string format = "2024";
  std::optional<int> layers;
  std::optional<int> steps;
  std::optional<std::string> missing;
  std::vector<std::string> faults;
};
Exit run_simulate(const SimulateOptions& options);

// What is given here outranks the tuning file.
struct SearchOptions {
  std::string tuning;
  std::string card;
  std::string out;
  std::optional<int64_t> max_trials, patience, repeats, parallel, seed;
  std::optional<double> max_gpu_hours;
  std::optional<std::string> max_time, time_limit, policy, agent, launcher, publish_dir;
  std::vector<std::string> sbatch_options;
};
Exit run_search(const SearchOptions& options);

// Those of both `watch` and `collect`.
struct LiveOptions {
  std::string out;
  double hang_after_seconds = 30;
  std::optional<double> grace_seconds;
  int64_t keep_mib = 64;
  std::string metrics;
  std::string webhook;
  std::string remedy;
};

struct WatchOptions {
  LiveOptions live;
  std::string name;
  std::vector<std::string> command;
};
Exit run_watch(const WatchOptions& options);

struct TuneOptions {
  std::string out;
  std::string table;
  std::optional<int64_t> max_calls;
  std::optional<double> max_lost_seconds, max_share;
  std::vector<std::string> command;
};
Exit run_tune(const TuneOptions& options);

struct CollectOptions {
  LiveOptions live{.metrics = "127.0.0.1:9761"};
  live::ListenOptions listen;
};
Exit run_collect(const CollectOptions& options);

struct AgentOptions {
  live::LinkOptions link;
  std::string rings;
};
Exit run_agent(const AgentOptions& options);

struct ProbeOptions {
  std::string rings;
  std::string name;
  std::vector<std::string> command;
};
Exit run_probe(const ProbeOptions& options);

struct PathsOptions {
  std::string name;
};
Exit run_paths(const PathsOptions& options);

}  // namespace lockstep::cli
