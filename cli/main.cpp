#include <CLI/CLI.hpp>
#include <fmt/core.h>
#include <malloc.h>

#include <csignal>
#include <cstdio>

#include "cli/commands.h"
#include "core/exchange.h"
#include "core/text.h"
#include "schedulers/stop.h"
#include "tuning/search/limits.h"

namespace lockstep::cli {
namespace {

constexpr int kMaxThreads = 1024;

using Action = std::function<Exit()>;

template <class Options>
std::pair<CLI::App&, Options&> add_command(CLI::App& app, Action& chosen, Exit (*run)(const Options&),
                                           const std::string& name, const std::string& purpose,
                                           const std::string& example) {
  const auto options = std::make_shared<Options>();
  CLI::App* command = app.add_subcommand(name, purpose)->footer("Example:\n  " + example);
  command->callback([&chosen, run, options] { chosen = [run, options] { return run(*options); }; });
  return {*command, *options};
}

void add_plain_command(CLI::App& app, Action& chosen, Exit (*run)(), const std::string& name,
                       const std::string& purpose, const std::string& example) {
  app.add_subcommand(name, purpose)->footer("Example:\n  " + example)->callback([&chosen, run] {
    chosen = run;
  });
}

void add_metrics_dir(CLI::App& command, std::string& folder) {
  command.add_option("--metrics-dir", folder, "A folder in which each NAME.sql defines the metric NAME")
      ->type_name("DIR");
}

void add_run_choice(CLI::App& command, std::string& name) {
  command.add_option("--run", name, "Which run, if there are several")->type_name("NAME");
}

void add_since(CLI::App& command, std::string& since, const std::string& otherwise) {
  command
      .add_option(
          "--since", since,
          "Export captures from this long before the newest (36h, 4w), from a date, or all\n(default: " +
              otherwise + ")")
      ->type_name("WHEN");
}

void add_threads(CLI::App& command, int& threads) {
  command.add_option("--threads", threads, "Threads (default: all cores)")
      ->check(CLI::Range(1, kMaxThreads).description(""))
      ->type_name("N");
}

CLI::Option* add_key_file(CLI::App& command, std::string& file) {
  return command.add_option("--key-file", file, "From `lockstep keygen`")->type_name("FILE");
}

void add_policy_file(CLI::App& command, std::string& file) {
  command.add_option("--policy,--policy-file", file, "YAML that keeps or drops more than policy public does")
      ->type_name("FILE");
}

void add_classifier(CLI::App& command, std::string& file) {
  command
      .add_option("--classifier", file,
                  "YAML that names more communication kernels, expert kernels and steps")
      ->type_name("FILE");
}

// Those of both `process` and `reprocess`.
void add_job_options(CLI::App& command, ProcessOptions& options) {
  command
      .add_option("--threads", options.threads, "Threads in each process (default: its share of the cores)")
      ->check(CLI::Range(1, kMaxThreads).description(""))
      ->type_name("N");
  command
      .add_option("--model", options.model,
                  "Judge ranks by this model from `lockstep train`, not by the rules")
      ->type_name("FILE");
  add_metrics_dir(command, options.metrics_dir);
  command.add_option("--repairs", options.repairs, "Lines of HOST DATE, from which each host starts clean")
      ->type_name("FILE");
  add_since(command, options.since, "7d");
  command.add_option("--push", options.push, "Then send metrics.prom to this Pushgateway")->type_name("URL");
  command.add_option("--webhook", options.webhook, "Then post each new finding there, as JSON")
      ->envname("LOCKSTEP_WEBHOOK")
      ->type_name("URL");
  command.add_flag("--strict", options.strict, "Exit with 1 instead of 3 if some input is damaged");
  command.add_flag("--force", options.force, "Redo everything, even what is not stale");
  command.add_flag("--dry-run", options.dry_run, "Say what would be redone and why, and change nothing");
  command.add_flag("--prune", options.prune, "Then delete the shards that no run uses");
  command.add_option("--stats", options.stats, "Write the job's time, memory and messages as JSON")
      ->type_name("FILE");
}

void add_process(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(app, chosen, run_process, "process",
                                              "Analyse traces, and write results, a report and a site",
                                              "mpirun -n 8 lockstep process /scratch/traces --out results");
  command.add_option("PATH", options.paths, "A run's folder, a tree of runs, or one trace")->type_name("");
  CLI::Option* config =
      command
          .add_option("--config", options.config, "CCL-Bench's benchmark_config.json, for its list of traces")
          ->type_name("FILE");
  command.parse_complete_callback([&given = options] {
    if (given.paths.empty() && given.config.empty()) throw CLI::RequiredError("PATH or --config");
  });
  command.add_option("--trace-root", options.trace_root, "Where the traces of --config lie now")
      ->needs(config)
      ->type_name("DIR");
  command.add_option("--out", options.out, "The output folder; runs already in it are kept")
      ->required()
      ->type_name("DIR");
  command
      .add_option("--anonymize", options.anonymize,
                  "internal (the default) keeps hosts and kernel names, and no people;\npublic is for "
                  "strangers, and needs --key-file")
      ->type_name("POLICY");
  add_key_file(command, options.key_file);
  add_policy_file(command, options.policy_file);
  add_classifier(command, options.classifier);
  add_job_options(command, options);
}

void add_reprocess(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(
      app, chosen, run_process, "reprocess", "Redo what is stale in an output folder, without the traces",
      "lockstep reprocess results --metrics-dir my-metrics --dry-run");
  command.add_option("DIR", options.out, "The output folder")->required()->type_name("");
  add_job_options(command, options);
}

void add_metric(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_metric, "metric", "Print one metric of one run",
                  "lockstep metric --trace examples/traces/healthy --metric avg_step_time");
  command.add_option("--trace", options.trace, "A run's folder, one trace, or an output folder")
      ->required()
      ->type_name("RUN");
  add_run_choice(command, options.run);
  add_metrics_dir(command, options.metrics_dir);
  command.add_option("--metric", options.metric, "One of those that `lockstep metrics` lists")
      ->required()
      ->type_name("NAME");
}

void add_metrics(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_metrics, "metrics", "List the metrics", "lockstep metrics");
  add_metrics_dir(command, options.metrics_dir);
}

void add_query(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(
      app, chosen, run_query, "query", "Ask an output folder in SQL; prints CSV",
      R"(lockstep query results "SELECT rank, count(*) FROM events WHERE kind = 'kernel' GROUP BY rank")");
  command.add_option("DIR", options.folder, "The output folder")->required()->type_name("");
  command.add_option("SQL", options.sql, "One SELECT, in SQLite's dialect")->required()->type_name("");
  command.add_option("--run", options.run, "See only this run")->type_name("NAME");
  command.add_flag("--json", options.json, "Print an array of objects");
  command.add_option("--time-limit", options.time_limit_seconds, "Give up after this long")
      ->check(CLI::Range(0.001, 1e6).description(""))
      ->capture_default_str()
      ->type_name("SECONDS");
}

void add_diff(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(
      app, chosen, run_diff, "diff", "Explain why one run's steps take longer than another's",
      "lockstep diff traces/before traces/after\n  lockstep diff results --run before --run after");
  command.add_option("RUN", options.paths, "Two runs' folders or output folders; or one, with two names")
      ->required()
      ->expected(1, 2)
      ->type_name("");
  command.add_option("--run", options.runs, "Which run, for each RUN that holds several")
      ->allow_extra_args(false)
      ->type_name("NAME");
  command.add_flag("--json", options.json, "Print JSON");
}

void add_serve(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(
      app, chosen, run_serve, "serve", "Serve an output folder's site at /, and Prometheus at /metrics",
      "lockstep serve results --listen 127.0.0.1:9750");
  command.add_option("DIR", options.folder, "The output folder")->required()->type_name("");
  command.add_option("--listen", options.listen, "There is no login, so choose another host with care")
      ->capture_default_str()
      ->type_name("HOST:PORT");
  add_since(command, options.since, "as the last job did");
}

void add_export_chakra(CLI::App& formats, Action& chosen) {
  const auto [command, options] =
      add_command(formats, chosen, run_export_chakra, "chakra",
                  "One step as Chakra execution traces, with ASTRA-sim's settings",
                  "lockstep export chakra examples/traces/healthy --out workload");
  command.add_option("RUN", options.path, "A run's folder, or an output folder")->required()->type_name("");
  add_run_choice(command, options.run);
  command.add_option("--out", options.out, "A new or empty folder")->required()->type_name("DIR");
}

void add_chakra(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_chakra, "chakra", "Count what a Chakra execution trace holds, as JSON",
                  "lockstep chakra workload/chakra.0.et");
  command.add_option("FILE", options.file, "Plain, gzip or zstd")->required()->type_name("");
}

void add_export(CLI::App& app, Action& chosen) {
  const std::string example =
      "lockstep export perfetto traces/llama --ranks 0-7 --steps 3-4 --out timeline.json";
  CLI::App& formats = *app.add_subcommand("export", "Write a run in another tool's format")
                           ->footer("Example:\n  " + example)
                           ->require_subcommand(1);
  add_export_chakra(formats, chosen);
  const auto [command, options] =
      add_command(formats, chosen, run_export_perfetto, "perfetto",
                  "One timeline on one clock, with arrows from late ranks to those that waited", example);
  command.add_option("RUN", options.path, "A run's folder, or an output folder")->required()->type_name("");
  add_run_choice(command, options.run);
  command.add_option("--out", options.out, "JSON for ui.perfetto.dev; gzipped if it ends in .gz")
      ->required()
      ->type_name("FILE");
  command.add_option("--ranks", options.ranks, "As in 3,8-11 (default: all)")->type_name("LIST");
  command.add_option("--steps", options.steps, "By their numbers (default: the whole capture)")
      ->type_name("LIST");
}

void add_card(CLI::App& app, Action& chosen) {
  CLI::App& card =
      *app.add_subcommand("card", "Draft and validate workload cards")
           ->footer("Example:\n  lockstep card init traces/llama > traces/llama/workload_card.yaml")
           ->require_subcommand(1);
  const auto [init, draft] =
      add_command(card, chosen, run_card_init, "init", "Print a card, filled in as far as the traces tell",
                  "lockstep card init traces/llama > traces/llama/workload_card.yaml");
  init.add_option("RUN", draft.path, "A run's folder, or an output folder; without one, the template")
      ->type_name("");
  add_run_choice(init, draft.run);
  init.add_option("--workload", draft.workload, "Start from one of `lockstep card workloads`")
      ->type_name("NAME");

  const auto [check, cards] =
      add_command(card, chosen, run_card_check, "check", "Find typos and oddities in cards",
                  "lockstep card check traces/*/*.yaml");
  check.add_option("FILE", cards.files, "Cards")->required()->type_name("");
  add_plain_command(card, chosen, run_card_workloads, "workloads", "List the standard workloads",
                    "lockstep card workloads");
  add_plain_command(card, chosen, run_card_schema, "schema", "Print the JSON Schema of a card",
                    "lockstep card schema > card.schema.json");
}

void add_check(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_check, "check", "Hold a submission's card against its traces",
                  "lockstep check submissions/llama-8b");
  command.add_option("RUN", options.path, "A run's folder, or an output folder")->required()->type_name("");
  add_run_choice(command, options.run);
  command.add_flag("--json", options.json, "Print JSON");
}

void add_whatif(CLI::App& app, Action& chosen) {
  constexpr int kLargestCount = 1 << 20;
  const auto [command, options] =
      add_command(app, chosen, run_whatif, "whatif",
                  "Predict the step time under another network, or without the stragglers",
                  "lockstep whatif examples/traces/slow-rank-3 --without-stragglers");
  command.add_option("RUN", options.path, "A run's folder, or an output folder")->required()->type_name("");
  add_run_choice(command, options.run);
  command
      .add_option("--scale-up-bandwidth", options.scale_up_bandwidth,
                  "Within nodes: a factor or a rate, as in 2x or 900GB/s")
      ->type_name("X");
  command
      .add_option("--scale-out-bandwidth", options.scale_out_bandwidth,
                  "Between nodes, for each rank, as in 0.5x or 400Gb/s")
      ->type_name("X");
  command
      .add_option("--scale-up-latency", options.scale_up_latency,
                  "Of one hop: a factor or a time, as in 2x or 5us")
      ->type_name("X");
  command.add_option("--scale-out-latency", options.scale_out_latency, "The same between nodes")
      ->type_name("X");
  command.add_option("--node-size", options.node_size, "Ranks fill nodes of this size in order")
      ->check(CLI::Range(1, kLargestCount).description(""))
      ->type_name("N");
  command.add_option("--algorithm", options.algorithm, "Of collectives: ring, tree or halving-doubling")
      ->type_name("NAME");
  command.add_option("--compute-speed", options.compute_speed, "Of all computation, as in 1.5x")
      ->type_name("X");
  command
      .add_option("--kernel-speed", options.kernel_speeds,
                  "Of some kernels, as in 'gemm=2x'; may be given again")
      ->allow_extra_args(false)
      ->type_name("PATTERN=X");
  command.add_option("--mend", options.mend, "Put these ranks at the median of their peers")
      ->type_name("RANKS");
  command.add_flag("--without-stragglers", options.without_stragglers,
                   "Mend every slow rank that the diagnosis names");
  command.add_flag("--balanced", options.balanced,
                   "Each kind of computation at its mean, and of transfer at its median");
  command.add_flag("--sweep{}", options.sweeps,
                   "A table of all factors; or of some, as in --sweep=compute-speed=2x,3x");
  command
      .add_option("--nccl-tests", options.nccl_tests,
                  "Logs for the links that the run's own transfers do not show")
      ->allow_extra_args(false)
      ->type_name("PATH");
  command.add_option("--steps", options.steps, "Replay at most so many steps")
      ->check(CLI::Range(1, kLargestCount).description(""))
      ->type_name("N");
  add_threads(command, options.threads);
  command.add_flag("--json", options.json, "Print JSON");
}

void add_network(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_network, "network",
                  "Fit what-if's network model to logs of nccl-tests, and show its error",
                  "lockstep network nccl-tests-logs");
  command.add_option("PATH", options.paths, "Logs of one cluster, or folders of them")
      ->required()
      ->type_name("");
  command.add_flag("--json", options.json, "Print JSON");
}

void add_keygen(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(app, chosen, run_keygen, "keygen", "Make a key for pseudonyms",
                                              "lockstep keygen ~/.config/lockstep/key");
  command.add_option("FILE", options.file, "A new file, which only you can read")->required()->type_name("");
}

// Those of both `anonymize` and `publish`.
void add_share_options(CLI::App& command, ShareOptions& options, const std::string& out) {
  command.add_option("--out", options.out, out)->required()->type_name("DIR");
  add_key_file(command, options.key_file)->required();
  add_policy_file(command, options.policy_file);
  command.add_option("--run", options.runs, "Only this run; may be given again")
      ->allow_extra_args(false)
      ->type_name("NAME");
  add_threads(command, options.threads);
}

void add_anonymize(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(
      app, chosen, run_anonymize, "anonymize", "Write a run that strangers can be given, and can check",
      "lockstep anonymize examples/traces/slow-rank-3 --out shared --key-file key");
  command.add_option("RUN", options.path, "A run's folder, a tree of runs, or an output folder")
      ->required()
      ->type_name("");
  add_share_options(command, options, "A new or empty folder");
  add_classifier(command, options.classifier);
}

void add_publish(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_publish, "publish", "Make a public output folder from an internal one",
                  "lockstep publish results --out public --key-file key --run llama-8b");
  command.add_option("DIR", options.path, "The internal output folder")->required()->type_name("");
  add_share_options(command, options, "The public one; runs already in it are kept");
}

void add_verify(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(
      app, chosen, run_verify, "verify", "Recompute what a shared run, an output folder or a search claims",
      "lockstep verify shared");
  command.add_option("DIR", options.folder, "From `anonymize`, `process`, `publish` or `search`")
      ->required()
      ->type_name("");
  command.add_option("--head", options.head, "The hash that a search's history has to end in")
      ->type_name("HASH");
}

void add_search(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_search, "search", "Run a job in many configurations, and find the best",
                  "lockstep search tuning.yaml --card workload_card.yaml --out search --max-trials 20");
  const auto add_count = [&parent = command](const char* name, std::optional<int64_t>& count, int64_t most,
                                             const char* help) {
    parent.add_option(name, count, help)->check(CLI::Range(int64_t{1}, most).description(""))->type_name("N");
  };
  command.add_option("TUNING", options.tuning, "YAML with the space and the objective; flags outrank it")
      ->required()
      ->type_name("");
  command.add_option("--card", options.card, "The workload card, which names the run_script")
      ->required()
      ->type_name("FILE");
  command.add_option("--out", options.out, "The search's folder; one that it holds goes on")
      ->required()
      ->type_name("DIR");
  add_count("--max-trials", options.max_trials, search::kMaxTrials,
            "In all of DIR (default: 15, unless there is another budget)");
  command.add_option("--max-time", options.max_time, "Start no job after this long, as in 8h")
      ->type_name("TIME");
  command.add_option("--max-gpu-hours", options.max_gpu_hours, "Start no job once this many are spent")
      ->check(CLI::Range(1e-9, 1e12).description(""))
      ->type_name("X");
  add_count("--patience", options.patience, search::kMaxTrials,
            "Stop after this many trials without a better score");
  add_count("--repeats", options.repeats, search::kMaxRepeats, "Jobs for each trial (default: 1)");
  add_count("--parallel", options.parallel, search::kMaxParallel, "Trials at once (default: 1)");
  command.add_option("--time-limit", options.time_limit, "Of each job (default: 1h)")->type_name("TIME");
  CLI::Option* policy =
      command.add_option("--policy", options.policy, "model (the default), grid, random or coordinate")
          ->type_name("NAME");
  command.add_option("--agent", options.agent, "Ask this command for each configuration")
      ->excludes(policy)
      ->type_name("COMMAND");
  command.add_option("--seed", options.seed, "Of the policy (default: 0)")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""))
      ->type_name("N");
  command.add_option("--launcher", options.launcher, "local (the default) or slurm")->type_name("NAME");
  command
      .add_option("--sbatch-option", options.sbatch_options,
                  "One more for sbatch, as in --sbatch-option=--nodes=2")
      ->allow_extra_args(false)
      ->type_name("OPTION");
  command
      .add_option_function<std::string>(
          "--publish-dir", [&given = options](const std::string& folder) { given.publish_dir = folder; },
          "Copy each success there; '' for nowhere")
      ->type_name("DIR");
}

void add_reveal(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(app, chosen, run_reveal, "reveal", "Map pseudonyms back",
                                              "lockstep reveal public --key-file key host-3fa9c1d27b04");
  command.add_option("DIR", options.folder, "A shared run or a public output folder")
      ->required()
      ->type_name("");
  command.add_option("PSEUDONYM", options.pseudonyms, "Without any, all are listed")->type_name("");
  add_key_file(command, options.key_file)->required();
}

void add_forget(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_forget, "forget", "Remove runs from an output folder",
                  "lockstep forget results llama-8b-old");
  command.add_option("DIR", options.folder, "The output folder")->required()->type_name("");
  command.add_option("RUN", options.runs, "Names, as in report.json")->required()->type_name("");
}

void add_prune(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(app, chosen, run_prune, "prune",
                                              "Delete the shards that no run uses", "lockstep prune results");
  command.add_option("DIR", options.folder, "The output folder")->required()->type_name("");
  command.add_flag("--dry-run", options.dry_run, "Only say how many there are");
}

void add_train(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_train, "train", "Fit the cause model to runs whose faults are known",
                  "lockstep train incidents --labels truth.jsonl --out model.json");
  command.add_option("PATH", options.paths, "A tree of runs, or an output folder")->required()->type_name("");
  command
      .add_option("--labels,--truth", options.labels,
                  "A line for each run: {\"run\": \"job-7\", \"fault\": \"compute\", \"culprits\": [5]}\n"
                  "A fault is none, compute, data, host, pause, imbalance, network, flap or stage")
      ->required()
      ->type_name("FILE");
  command.add_option("--out", options.out, "The model, for `lockstep process --model`")
      ->required()
      ->type_name("FILE");
}

void add_simulated_job(CLI::App& command, SimulateOptions& options) {
  simulate::Job& job = options.job;
  command.option_defaults()->group("The job")->always_capture_default();
  command.add_option("--tp", job.tensor, "Tensor-parallel shards");
  command.add_option("--pp", job.pipeline, "Pipeline stages");
  command.add_option("--dp", job.data, "Replicas");
  command.add_option("--ep", job.expert, "Replicas that share a set of experts, through all-to-alls");
  command.add_option("--ranks-per-host", job.ranks_per_host, "Devices in each host");
  command.add_flag("--pp-before-dp", job.pipeline_before_data,
                   "Number the ranks by tp, pp, dp, not tp, dp, pp");
  command.add_option("--schedule", options.schedule, "The pipeline's order")
      ->check(CLI::IsMember({"1f1b", "gpipe"}));
  command.add_flag("--coalesced", job.coalesced, "Batch sends and receives, as Megatron does");
  command.add_flag("--overlap", job.overlap, "Reduce gradient buckets during the backward pass");
  command.add_flag("--serving", job.serving, "Serve requests instead of training");
  command.add_option("--layers", options.layers, "In each stage (default: 2, or 8 when serving)");
  command.add_option("--microbatches", job.microbatches, "In each step");
  command.add_option("--tokens", job.tokens, "In a microbatch, or at most in a prompt");
  command.add_option("--scale-up-gbps", job.scale_up_gbps, "Gbit/s of each device within its host");
  command.add_option("--scale-out-gbps", job.scale_out_gbps, "Gbit/s of each device's adapter");
  command.add_option("--noise", job.noise, "Scales all jitter and the differences between devices");
  command.add_option("--seed", job.seed, "The same seed gives the same traces")
      ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""));
  command
      .add_option("--fault", options.faults,
                  "Repeatable. KIND is compute, data, host, pause, network, flap, stage or imbalance.\n"
                  "WHO is ranks (3,8-11), host=N, stage=N or replica=N. SIZE is the time added to a step\n"
                  "(0.2 or 20%); for compute, to each kernel")
      ->type_name("KIND:WHO:SIZE[:FIRST_STEP]")
      ->default_str("")
      ->allow_extra_args(false);
}

void add_simulated_recording(CLI::App& command, SimulateOptions& options) {
  simulate::Recording& recording = options.job.recording;
  command.option_defaults()->group("The recording")->always_capture_default();
  command.add_option("--steps", options.steps, "In each capture (default: 8, or 48 when serving)");
  command.add_option("--captures", recording.captures, "Successive captures, in iteration_N/ folders");
  command.add_option("--format", options.format, "2023 has no arguments on collectives; 2026 adds Seq")
      ->check(CLI::IsMember({"2023", "2024", "2026"}));
  command.add_flag("--no-pg-config", recording.without_pg_config, "Leave the groups out of the header");
  command.add_option("--clock-skew", recording.clock_skew_ms, "The most that a host's clock is off")
      ->type_name("MS");
  command.add_option("--clock-drift", recording.clock_drift_ppm, "The most that its rate is off")
      ->type_name("PPM");
  command.add_option("--stagger", recording.stagger, "Each rank starts recording up to this many steps late");
  command.add_flag("--own-step-numbers", recording.own_step_numbers,
                   "Each rank counts steps from its own start");
  command.add_option("--missing", options.missing, "Ranks that leave no trace, as in 3,8-11")
      ->type_name("RANKS");
  command.add_option("--lost-kernels", recording.lost_kernel_share,
                     "The share of kernels that go unrecorded");
}

void add_simulate(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(
      app, chosen, run_simulate, "simulate", "Write the traces of a simulated job, with known faults",
      "lockstep simulate --tp 4 --pp 2 --dp 4 --fault compute:5:20% --out job --truth truth.jsonl");
  command.add_option("--out", options.out, "The run's folder, new or empty")->required()->type_name("DIR");
  command.add_option("--truth", options.truth, "Append the faults to this JSON Lines file, outside DIR")
      ->type_name("FILE");
  command.add_flag("--plain", options.plain, "Do not gzip the traces");
  command.add_option("--threads", options.threads, "Threads that write (default: one for each core)")
      ->check(CLI::Range(1, kMaxThreads).description(""))
      ->type_name("N");
  add_simulated_job(command, options);
  add_simulated_recording(command, options);
}

using Words = std::vector<std::string>;

// Those of both `watch` and `collect`.
void add_live_options(CLI::App& command, LiveOptions& options) {
  // Unlike a range, this also refuses NaN.
  const auto is_a_wait = [](const std::string& text) {
    const double seconds = std::strtod(text.c_str(), nullptr);
    return seconds >= 0.1 && seconds <= 1e7 ? "" : "give 0.1 to 10000000 seconds";
  };
  command.add_option("--out", options.out, "For alerts.jsonl, and runs/ with each job's calls")
      ->required()
      ->type_name("DIR");
  command.add_option("--hang-after", options.hang_after_seconds, "A wait this long is a hang")
      ->check(is_a_wait)
      ->capture_default_str()
      ->type_name("SECONDS");
  command
      .add_option(
          "--grace", options.grace_seconds,
          "The same for a rank that is starting or writing a checkpoint\n(default: ten times as long)")
      ->check(is_a_wait)
      ->type_name("SECONDS");
  command.add_option("--keep", options.keep_mib, "Store this much of each rank's latest calls")
      ->check(CLI::Range(1, 1 << 20).description(""))
      ->capture_default_str()
      ->type_name("MIB");
  command.add_option("--metrics", options.metrics, "Serve /metrics for Prometheus there; '' for nowhere")
      ->capture_default_str()
      ->type_name("HOST:PORT");
  command.add_option("--webhook", options.webhook, "Post each alert there, as JSON")
      ->envname("LOCKSTEP_WEBHOOK")
      ->type_name("URL");
  command.add_option("--remedy", options.remedy, "A shell command that gets each alert on stdin")
      ->type_name("COMMAND");
}

// `job` is what `take_job` took.
void add_job(CLI::App& command, const Words& job) {
  command.add_option("COMMAND", "The job with its arguments, after --")
      ->check([](const std::string&) { return "put -- before it"; })
      ->expected(0, -1)
      ->type_name("");
  command.parse_complete_callback([&job] {
    if (job.empty()) throw CLI::RequiredError("-- COMMAND");
  });
}

void add_job(CLI::App& command, std::string& name, const Words& job) {
  command.add_option("--name", name, "The job's (default: Slurm's id for it, or else 'job')")
      ->type_name("JOB");
  add_job(command, job);
}

void add_tune(CLI::App& app, Action& chosen, const Words& job) {
  const auto [command, options] =
      add_command(app, chosen, run_tune, "tune", "Run a job, and tune its collectives while it runs",
                  "lockstep tune --out tuned -- mpirun -n 4 ./solver");
  options.command = job;
  command.add_option("--out", options.out, "For tuning.json and Open MPI's rules; all hosts should see it")
      ->required()
      ->type_name("DIR");
  command.add_option("--max-calls", options.max_calls, "End a class's search after so many calls")
      ->check(CLI::Range(1, 1'000'000'000).description(""))
      ->type_name("N");
  command
      .add_option("--max-lost", options.max_lost_seconds, "Or when it has cost so much time (default: 10)")
      ->check(CLI::Range(1e-6, 1e9).description(""))
      ->type_name("SECONDS");
  command
      .add_option("--max-share", options.max_share,
                  "The share of the job's time that a class's later searches may cost (default: 0.02)")
      ->check(CLI::Range(0.0, 1.0).description(""))
      ->type_name("SHARE");
  command.add_option("--table", options.table, "NCCL follows this earlier tuning.json")
      ->check(CLI::ExistingFile.description(""))
      ->type_name("FILE");
  add_job(command, job);
}

void add_watch(CLI::App& app, Action& chosen, const Words& job) {
  const auto [command, options] = add_command(
      app, chosen, run_watch, "watch", "Run a job on this node, and name the rank that holds it up",
      "lockstep watch --out live --hang-after 10 -- torchrun --nproc-per-node 8 train.py");
  options.command = job;
  add_live_options(command, options.live);
  add_job(command, options.name, job);
}

void add_collect(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_collect, "collect",
                  "Hear the agents of a cluster, and name the ranks that hold up jobs",
                  "lockstep collect --out live --listen 0.0.0.0:9760 --tls-cert cert.pem --tls-key key.pem "
                  "--token-file token");
  add_live_options(command, options.live);
  live::ListenOptions& listen = options.listen;
  command.add_option("--listen", listen.address, "Beyond loopback it needs TLS and a token; port 0 is any")
      ->capture_default_str()
      ->type_name("HOST:PORT");
  CLI::Option* certificate =
      command.add_option("--tls-cert", listen.certificate_file, "The certificate, in PEM")->type_name("FILE");
  CLI::Option* key = command.add_option("--tls-key", listen.key_file, "Its key")->type_name("FILE");
  CLI::Option* token =
      command.add_option("--token-file", listen.token_file, "The secret that agents must show")
          ->type_name("FILE");
  command.add_flag("--insecure", listen.insecure, "Hear anybody, in the clear")
      ->excludes(certificate, key, token);
}

void add_agent(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_agent, "agent",
                  "Report this node's ranks to a collector; start jobs with `lockstep probe`",
                  "lockstep agent --collector head:9760 --tls-ca cert.pem --token-file token");
  live::LinkOptions& link = options.link;
  command.add_option("--collector", link.address, "Beyond loopback it needs --tls-ca")
      ->capture_default_str()
      ->type_name("HOST:PORT");
  command
      .add_option("--rings", options.rings,
                  "Where probes record (default: LOCKSTEP_RINGS, or /dev/shm/lockstep-UID)")
      ->type_name("DIR");
  CLI::Option* authority =
      command
          .add_option("--tls-ca", link.authority_file, "The collector's certificate, or that of its signer")
          ->type_name("FILE");
  CLI::Option* token =
      command.add_option("--token-file", link.token_file, "The collector's secret")->type_name("FILE");
  command.add_flag("--insecure", link.insecure, "Send in the clear")->excludes(authority, token);
}

void add_probe(CLI::App& app, Action& chosen, const Words& job) {
  const auto [command, options] =
      add_command(app, chosen, run_probe, "probe", "Run a job with the probes, for agents that already run",
                  "lockstep probe -- srun python train.py");
  options.command = job;
  command.add_option("--rings", options.rings, "As given to the agents")->type_name("DIR");
  add_job(command, options.name, job);
}

// Takes the words after `--` off a command that runs a job. CLI11 would read some of them, such as [a,b].
Words take_job(int& argc, char** argv) {
  if (argc < 2 || !is_one_of(argv[1], {"watch", "probe", "tune"})) return {};
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  argc = static_cast<int>(dashes - argv);
  return dashes == end ? Words() : Words(dashes + 1, end);
}

// Each file needs a few megabytes of buffers. By default glibc returns them to the kernel after every file,
// and then faults them in again.
void keep_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
}

Exit run(int argc, char** argv) {
  keep_freed_memory();
  CLI::App app("Finds the ranks and collectives that slow a distributed job, from its profiler traces.",
               "lockstep");
  app.set_version_flag("--version", "lockstep " LOCKSTEP_VERSION);
  app.footer(
      "Example:\n  lockstep process examples/traces --out out\n\n"
      "Exit status: 0 done, 1 failed, 2 wrong usage, 3 done but some input was damaged.");
  app.require_subcommand(0, 1);

  const Words job = take_job(argc, argv);
  Action chosen;
  add_process(app, chosen);
  add_reprocess(app, chosen);
  add_metric(app, chosen);
  add_metrics(app, chosen);
  add_query(app, chosen);
  add_diff(app, chosen);
  add_serve(app, chosen);
  add_watch(app, chosen, job);
  add_collect(app, chosen);
  add_agent(app, chosen);
  add_probe(app, chosen, job);
  add_export(app, chosen);
  add_whatif(app, chosen);
  add_search(app, chosen);
  add_tune(app, chosen, job);
  add_network(app, chosen);
  add_chakra(app, chosen);
  add_card(app, chosen);
  add_check(app, chosen);
  add_keygen(app, chosen);
  add_anonymize(app, chosen);
  add_publish(app, chosen);
  add_verify(app, chosen);
  add_reveal(app, chosen);
  add_forget(app, chosen);
  add_prune(app, chosen);
  add_simulate(app, chosen);
  add_train(app, chosen);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Exit::kDone : Exit::kUsage;
  }
  if (chosen) return chosen();
  fmt::print(stderr, "{}", app.help());
  return Exit::kUsage;
}

}  // namespace

std::string_view program_version() { return LOCKSTEP_VERSION; }

Exit report_failure(const std::exception& error) {
  std::fputs(("lockstep: " + printable(error.what()) + '\n').c_str(), stderr);
  const auto* agreed = dynamic_cast<const AgreedFailure*>(&error);
  if (agreed != nullptr && agreed->kind == AgreedFailure::Kind::kStopped) {
    // The signal may have gone to another process only.
    const int signal = schedulers::stop_signal();
    return static_cast<Exit>(static_cast<int>(Exit::kStopped) + (signal != 0 ? signal : SIGUSR1));
  }
  const bool usage = agreed != nullptr ? agreed->kind == AgreedFailure::Kind::kUsage
                                       : dynamic_cast<const UsageError*>(&error) != nullptr;
  return usage ? Exit::kUsage : Exit::kFailed;
}

}  // namespace lockstep::cli

int main(int argc, char** argv) {
  try {
    const lockstep::cli::Exit status = lockstep::cli::run(argc, argv);
    if (std::fflush(stdout) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write to stdout");
    return static_cast<int>(status);
  } catch (const std::exception& error) {
    return static_cast<int>(lockstep::cli::report_failure(error));
  }
}
