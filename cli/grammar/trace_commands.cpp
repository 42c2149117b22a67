#include "cli/grammar/grammar.h"

namespace lockstep::cli {
namespace {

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
  add_threads(command, options.threads, "Threads in each process (default: its share of the cores)");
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

void add_export_chakra(CLI::App& formats, Action& chosen) {
  const auto [command, options] =
      add_command(formats, chosen, run_export_chakra, "chakra",
                  "One step as Chakra execution traces, with ASTRA-sim's settings",
                  "lockstep export chakra examples/traces/healthy --out workload");
  command.add_option("RUN", options.path, "A run's folder, or an output folder")->required()->type_name("");
  add_run_choice(command, options.run);
  command.add_option("--out", options.out, "A new or empty folder")->required()->type_name("DIR");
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

void add_reveal(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(app, chosen, run_reveal, "reveal", "Map pseudonyms back",
                                              "lockstep reveal public --key-file key host-3fa9c1d27b04");
  command.add_option("DIR", options.folder, "A shared run or a public output folder")
      ->required()
      ->type_name("");
  command.add_option("PSEUDONYM", options.pseudonyms, "Without any, all are listed")->type_name("");
  add_key_file(command, options.key_file)->required();
}

void add_reprocess(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(
      app, chosen, run_process, "reprocess", "Redo what is stale in an output folder, without the traces",
      "lockstep reprocess results --metrics-dir my-metrics --dry-run");
  command.add_option("DIR", options.out, "The output folder")->required()->type_name("");
  add_job_options(command, options);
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

}  // namespace

void add_analysis_commands(CLI::App& app, Action& chosen) {
  add_process(app, chosen);
  add_metric(app, chosen);
  add_metrics(app, chosen);
  add_query(app, chosen);
  add_diff(app, chosen);
  add_whatif(app, chosen);
  add_export(app, chosen);
  add_serve(app, chosen);
}

void add_sharing_commands(CLI::App& app, Action& chosen) {
  add_card(app, chosen);
  add_check(app, chosen);
  add_keygen(app, chosen);
  add_anonymize(app, chosen);
  add_publish(app, chosen);
  add_verify(app, chosen);
  add_reveal(app, chosen);
}

void add_upkeep_commands(CLI::App& app, Action& chosen) {
  add_reprocess(app, chosen);
  add_forget(app, chosen);
  add_prune(app, chosen);
}

}  // namespace lockstep::cli
