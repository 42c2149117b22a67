#include "tuning/search/search.h"

#include <fmt/format.h>
#include <unistd.h>

#include <list>
#include <thread>

#include "core/algorithms.h"
#include "core/dates.h"
#include "core/text.h"
#include "core/workload.h"
#include "pipeline/refusals.h"
#include "schedulers/stop.h"
#include "tuning/search/benchmark_run.h"
#include "tuning/search/search_folder.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;
using schedulers::Ending;

constexpr int64_t kDefaultTrials = 15;  // as in CCL-Search
constexpr int kMostLosses = 3;
constexpr Nanos kPollEvery = 20ms;
constexpr Nanos kSaveEvery = 10s;  // so that a kill loses little of the time that was spent

// A trial that has no line in the history yet.
struct Pending {
  Trial trial;
  Config config;
  int losses = 0;  // under this command
};

void replace_all(std::string& text, const std::string& name, const std::string& value) {
  const std::string mark = '{' + name + '}';
  for (size_t at = text.find(mark); at != std::string::npos; at = text.find(mark, at + value.size()))
    text.replace(at, mark.size(), value);
}

void prepare_publishing(const fs::path& folder, const fs::path& out) {
  if (folder.empty()) return;
  if (pipeline::lies_in(folder, out / kTrialsFolder))
    throw UsageError(fmt::format("publish_dir {} lies among the trials. Put it elsewhere.", folder.string()));
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error && ::access(folder.c_str(), W_OK) == 0) return;
  throw UsageError(fmt::format("cannot write to publish_dir {}. Name another, or none with --publish-dir ''.",
                               folder.string()));
}

class Search {
 public:
  Search(const Tuning& tuning, const Recipe& recipe, const fs::path& out, const Observer& observer)
      : tuning_(tuning), recipe_(recipe), observer_(observer), folder_(out, tuning, recipe) {
    launcher(tuning.launcher);

    policy_ = tuning.agent.empty()
                  ? make_policy(tuning.policy)
                  : make_agent_policy({tuning.agent, tuning.folder, folder_.path() / "agent"});
    for (const Json& record : folder_.history().records())
      tried_.push_back(observation_of(record, tuning.space));
    for (const int64_t number : folder_.unfinished_trials()) adopt(Trial::open(folder_.path(), number));
  }

  Conclusion run() && {
    for (const std::string& doubt : tuning_.objective.doubts()) observer_.warn(doubt);
    for (const std::string& doubt : recipe_.doubts()) observer_.warn(doubt);
    try {
      resume();
      while (advance()) wait_for_a_job();
      record_finished_trials();  // a budget may have run out just now
    } catch (const Error&) {
      if (schedulers::stop_signal() == 0) throw;
      cancel_jobs();
      stopped_by_ = kStoppedBySignal;
    }
    return conclude();
  }

 private:
  void resume() {
    if (trial_count() == 0) return;
    observer_.progress(fmt::format("Going on after {}, with {} unfinished.",
                                   counted(std::ssize(tried_), "trial"), pending_.size()));
    show(folder_.history().records());
  }

  void record_finished_trials() {
    for (auto pending = pending_.begin(); pending != pending_.end();) {
      const bool is_over =
          !pending->trial.is_running() && !wants_job(*pending) && pending->trial.repeats_done() > 0;
      if (is_over) record(pending->trial);
      pending = is_over ? pending_.erase(pending) : std::next(pending);
    }
  }

  // Fills the free places. False once no job runs.
  bool advance() {
    record_finished_trials();
    try {
      for (Pending& pending : pending_) {
        if (!pending.trial.is_running() && has_room() && wants_job(pending)) start_job(pending);
      }
      while (has_room() && begin_trial()) start_job(pending_.back());
    } catch (const Error& error) {
      schedulers::check_for_stop();
      error_ = error.what();  // the jobs that run are paid for, so they may finish
    }
    return running() > 0;
  }

  void wait_for_a_job() {
    for (Nanos waited{};; waited += kPollEvery) {
      schedulers::check_for_stop();
      bool has_ended = false;
      for (Pending& pending : pending_) {
        if (!pending.trial.is_running()) continue;
        const std::optional<Ending> ending = launcher(pending).poll(launch_of(pending));
        if (!ending) continue;
        end_job(pending, *ending);
        has_ended = true;
      }
      if (has_ended) return;
      std::this_thread::sleep_for(kPollEvery);
      if (waited > 0ns && waited % kSaveEvery == 0ns) folder_.save();
    }
  }

  [[nodiscard]] int64_t trial_count() const { return std::ssize(tried_) + std::ssize(pending_); }

  [[nodiscard]] int64_t running() const {
    return std::ranges::count_if(pending_, [](const Pending& pending) { return pending.trial.is_running(); });
  }

  [[nodiscard]] bool has_room() const { return error_.empty() && running() < tuning_.parallel; }

  // A trial that the budget cuts short is recorded with the repeats that it has.
  bool wants_job(Pending& pending) {
    Trial& trial = pending.trial;
    return !trial.has_failed(tuning_.objective) && trial.repeats_done() < tuning_.repeats &&
           spent_budget().empty();
  }

  [[nodiscard]] int64_t most_trials() const {
    const Budget& budget = tuning_.budget;
    return budget.trials.value_or(budget.time || budget.gpu_hours ? kMaxTrials : kDefaultTrials);
  }

  [[nodiscard]] double gpu_hours() const {
    double hours = 0;
    for (const Json& record : folder_.history().records()) hours += record.at("gpu_hours").get<double>();
    for (const Pending& pending : pending_) {
      for (const Job& job : pending.trial.jobs())
        hours += (job.end ? *job.end : end_now(pending)).gpu_hours();
    }
    return hours;
  }

  // The one that allows no more jobs, if any.
  [[nodiscard]] std::string spent_budget() const {
    const Budget& budget = tuning_.budget;
    if (budget.time && folder_.time_spent() >= *budget.time && trial_count() > 0)
      return fmt::format("the time budget of {}", format_duration(*budget.time));
    if (budget.gpu_hours && gpu_hours() >= *budget.gpu_hours)
      return fmt::format("the budget of {} GPU-hours", *budget.gpu_hours);
    return "";
  }

  [[nodiscard]] std::string reason_to_stop() const {
    if (trial_count() >= most_trials())
      return fmt::format("the limit of {}", counted(most_trials(), "trial"));
    if (tuning_.patience && folder_.standings().trials_without_gain() >= *tuning_.patience)
      return fmt::format("patience: no better score in {}", counted(*tuning_.patience, "trial"));
    return spent_budget();
  }

  std::optional<Config> propose() {
    const std::vector<Config> running = project(pending_, &Pending::config);
    const auto is_new = [&](const Config& config) {
      return std::ranges::count(running, config) + std::ranges::count(tried_, config, &Observation::config) ==
             0;
    };
    if (tuning_.first && is_new(*tuning_.first)) return tuning_.first;
    std::optional<Config> config =
        policy_->propose({tuning_.space, tuning_.objective.better, tuning_.objective.in_words(), tried_,
                          running, tuning_.seed, most_trials() - trial_count()});
    if (config && (!is_new(*config) || tuning_.space.objection_to(*config))) {
      throw Error(fmt::format("the policy proposed {}, which is tried or not allowed. Choose another policy.",
                              describe_config(json_of(*config, tuning_.space))));
    }
    return config;
  }

  bool begin_trial() {
    schedulers::check_for_stop();
    stopped_by_ = reason_to_stop();
    if (!stopped_by_.empty()) return false;
    const std::optional<Config> config = propose();
    stopped_by_ =
        config ? spent_budget() : "the policy, which has nothing more to try";  // an agent takes time
    if (!config || !stopped_by_.empty()) return false;
    adopt(Trial::create(folder_.path(), trial_count() + 1, json_of(*config, tuning_.space)));
    folder_.save();
    return true;
  }

  void adopt(Trial trial) {
    Config config = config_from(trial.config(), tuning_.space);
    pending_.push_back({std::move(trial), std::move(config)});
  }

  [[nodiscard]] RunOfTrial run_of(const Pending& pending) const {
    return {recipe_, tuning_.space, pending.trial, pending.config, folder_.id()};
  }

  schedulers::Launcher& launcher(LauncherKind kind) {
    std::unique_ptr<schedulers::Launcher>& launcher = launchers_[kind];
    if (!launcher)
      launcher = kind == LauncherKind::kSlurm ? schedulers::make_slurm_launcher()
                                              : schedulers::make_local_launcher();
    return *launcher;
  }

  // An earlier command may have used another kind.
  schedulers::Launcher& launcher(const Pending& pending) {
    return launcher(pending.trial.jobs().back().launcher);
  }

  [[nodiscard]] schedulers::Launch launch_of(const Pending& pending) const {
    const Job& job = pending.trial.jobs().back();
    const fs::path traces = pending.trial.run_folder(job.repeat);
    Variables variables = run_of(pending).variables();
    variables["TRACE_DIR"] = traces.string();
    return {traces.filename().string(), job.folder,           recipe_.script,
            recipe_.directory,          std::move(variables), tuning_.time_limit};
  }

  [[nodiscard]] std::vector<std::string> sbatch_options(const Pending& pending) const {
    const double devices = run_of(pending).expected_devices();
    const double per_node = describe_workload(recipe_.card).devices_per_node.value_or(devices);
    std::vector<std::string> options = tuning_.sbatch_options;
    for (std::string& option : options) {
      for (const auto& [key, text] : settings_of(pending.config, tuning_.space))
        replace_all(option, key, text);
      replace_all(option, "devices", fmt::format("{:.0f}", devices));
      replace_all(option, "nodes", fmt::format("{:.0f}", std::ceil(devices / per_node)));
    }
    return options;
  }

  void start_job(Pending& pending) {
    schedulers::check_for_stop();
    recipe_.require_same_script();
    const Job& job = pending.trial.begin_job(tuning_.launcher);
    schedulers::Launch launch = launch_of(pending);
    launch.options = sbatch_options(pending);
    try {
      launcher(pending).start(launch);
    } catch (const Error& error) {
      pending.trial.end_job({{Ending::kLost, error.what()}, current_time()});
      throw;
    }
    observer_.progress(fmt::format("Trial {}{}: {}", pending.trial.number(),
                                   tuning_.repeats > 1 ? fmt::format(", repeat {}", job.repeat) : "",
                                   describe_config(pending.trial.config())));
  }

  // What its running job would have cost if it were cancelled now.
  [[nodiscard]] JobEnd end_now(const Pending& pending) const {
    const Nanos now = current_time();
    const Nanos ran_for = std::clamp(now - pending.trial.jobs().back().started_at, 0ns, tuning_.time_limit);
    return {{Ending::kLost, "the search was stopped", ran_for}, now, run_of(pending).expected_devices()};
  }

  void end_job(Pending& pending, const Ending& ending) {
    const RunOfTrial run = run_of(pending);
    if (ending.kind != Ending::kLost) {
      pending.trial.end_job({ending, current_time(), run.furnish(ending.kind == Ending::kDone)});
      return;
    }
    pending.trial.end_job({ending, current_time(), run.expected_devices()});
    const int64_t number = pending.trial.number();
    observer_.progress(fmt::format("Trial {} lost its job, which is no result: {}", number, ending.reason));
    if (++pending.losses < kMostLosses) return;
    error_ =
        fmt::format("trial {} has lost {} jobs, the last because {}. See {}, and run the same command again.",
                    number, kMostLosses, ending.reason, pending.trial.jobs().back().folder.string());
  }

  // A job that has ended keeps its result for the next command.
  void cancel_jobs() {
    for (Pending& pending : pending_) {
      if (!pending.trial.is_running() || launcher(pending).poll(launch_of(pending))) continue;
      launcher(pending).cancel(launch_of(pending));
      pending.trial.end_job(end_now(pending));
    }
  }

  void record(Trial& trial) {
    const Json& line = folder_.record(trial.record(tuning_.objective));
    tried_.push_back(observation_of(line, tuning_.space));
    observer_.progress(fmt::format(
        "Trial {} ended: {}{}", trial.number(), describe_result(line, tuning_.objective),
        tried_.back().score && folder_.standings().trials_without_gain() == 0 ? ", the best so far" : ""));
    if (tried_.back().score) show({&line, 1});
  }

  // The history is safe by now, so a failure here need not end the search.
  void show(std::span<const Json> records) const {
    try {
      folder_.update_leaderboard();
      for (const Json& record : records) {
        if (!tuning_.publish_dir.empty() && record.at("score").is_number())
          publish_trial(folder_.path(), record, recipe_, tuning_.space, tuning_.publish_dir);
      }
    } catch (const std::runtime_error& error) {
      if (schedulers::stop_signal() != 0) return;
      observer_.warn(
          fmt::format("not every trial is published, until the same command runs again: {}", error.what()));
    }
  }

  Conclusion conclude() {
    if (!error_.empty()) stopped_by_ = "an error";
    folder_.save(stopped_by_);
    const Standings standings = folder_.standings();
    for (const std::string& warning : standings.warnings()) observer_.warn(warning);
    Conclusion conclusion{.trials = std::ssize(tried_),
                          .failures = std::ssize(tried_) - std::ssize(standings.ranking()),
                          .stopped_by = stopped_by_,
                          .error = error_,
                          .head = folder_.history().head()};
    if (standings.ranking().empty()) return conclusion;
    const Json& best = *standings.ranking().front();
    conclusion.best =
        fmt::format("trial {}, {}: {}", best.at("trial").get<int64_t>(),
                    describe_result(best, tuning_.objective), describe_config(best.at("config")));
    return conclusion;
  }

  const Tuning& tuning_;
  const Recipe& recipe_;
  const Observer& observer_;
  SearchFolder folder_;
  std::unique_ptr<Policy> policy_;
  std::map<LauncherKind, std::unique_ptr<schedulers::Launcher>> launchers_;
  std::vector<Observation> tried_;
  std::list<Pending> pending_;
  std::string stopped_by_;
  std::string error_;  // once there is one, no job is started
};

}  // namespace

Conclusion run(const Tuning& tuning, const Recipe& recipe, const fs::path& out, const Observer& observer) {
  prepare_publishing(tuning.publish_dir, out);
  return Search(tuning, recipe, out, observer).run();
}

}  // namespace lockstep::search
