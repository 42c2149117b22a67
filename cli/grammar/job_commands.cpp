#include "cli/grammar/grammar.h"
#include "tuning/search/limits.h"

namespace lockstep::cli {
namespace {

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

void add_watch(CLI::App& app, Action& chosen, const Words& job) {
  const auto [command, options] = add_command(
      app, chosen, run_watch, "watch", "Run a job on this node, and name the rank that holds it up",
      "lockstep watch --out watched --hang-after 10 -- torchrun --nproc-per-node 8 train.py");
  options.command = job;
  add_live_options(command, options.live);
  add_job(command, options.name, job);
}

void add_collect(CLI::App& app, Action& chosen) {
  const auto [command, options] = add_command(
      app, chosen, run_collect, "collect",
      "Hear the agents of a cluster, and name the ranks that hold up jobs",
      "lockstep collect --out watched --listen 0.0.0.0:9760 --tls-cert cert.pem --tls-key key.pem "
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
  add_threads(command, options.threads);
  add_simulated_job(command, options);
  add_simulated_recording(command, options);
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

void add_chakra(CLI::App& app, Action& chosen) {
  const auto [command, options] =
      add_command(app, chosen, run_chakra, "chakra", "Count what a Chakra execution trace holds, as JSON",
                  "lockstep chakra workload/chakra.0.et");
  command.add_option("FILE", options.file, "Plain, gzip or zstd")->required()->type_name("");
}

}  // namespace

void add_live_commands(CLI::App& app, Action& chosen, const Words& job) {
  add_watch(app, chosen, job);
  add_collect(app, chosen);
  add_agent(app, chosen);
  add_probe(app, chosen, job);
}

void add_tuning_commands(CLI::App& app, Action& chosen, const Words& job) {
  add_search(app, chosen);
  add_tune(app, chosen, job);
}

void add_modelling_commands(CLI::App& app, Action& chosen) {
  add_simulate(app, chosen);
  add_train(app, chosen);
  add_network(app, chosen);
  add_chakra(app, chosen);
}

}  // namespace lockstep::cli
