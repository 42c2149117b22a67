#include "tuning/search/search.h"

#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/warn.h"
#include "schedulers/stop.h"

namespace lockstep::cli {
namespace {

namespace fs = std::filesystem;

Nanos duration_of(std::string_view flag, const std::string& text) {
  if (const std::optional<Nanos> time = search::parse_duration(text)) return *time;
  throw UsageError(fmt::format("{} is `{}`. Give a time such as 90s, 30m, 2h or 1:30:00.", flag, text));
}

template <SpelledEnum E>
E choice_of(std::string_view flag, const std::string& text) {
  if (const std::optional<E> value = from_name<E>(text)) return *value;
  throw UsageError(fmt::format("{} is `{}`. Give one of {}.", flag, text, fmt::join(spellings(E{}), ", ")));
}

void apply_flags(const SearchOptions& options, search::Tuning& tuning) {
  if (options.max_trials) tuning.budget.trials = options.max_trials;
  if (options.max_time) tuning.budget.time = duration_of("--max-time", *options.max_time);
  if (options.max_gpu_hours) tuning.budget.gpu_hours = options.max_gpu_hours;
  if (options.patience) tuning.patience = options.patience;
  if (options.time_limit) tuning.time_limit = duration_of("--time-limit", *options.time_limit);
  tuning.repeats = options.repeats.value_or(tuning.repeats);
  tuning.parallel = options.parallel.value_or(tuning.parallel);
  if (options.seed) tuning.seed = *options.seed;
  if (options.policy) {
    tuning.policy = choice_of<search::PolicyKind>("--policy", *options.policy);
    tuning.agent.clear();
  }
  if (options.agent) {
    tuning.agent = *options.agent;
    tuning.folder = fs::current_path();
  }
  if (options.launcher) tuning.launcher = choice_of<search::LauncherKind>("--launcher", *options.launcher);
  tuning.sbatch_options.insert(tuning.sbatch_options.end(), options.sbatch_options.begin(),
                               options.sbatch_options.end());
  if (options.publish_dir)
    tuning.publish_dir = options.publish_dir->empty() ? fs::path() : fs::absolute(*options.publish_dir);
}

void print(const search::Conclusion& conclusion, const fs::path& out) {
  fmt::print("{}, of which {} failed. Stopped by {}.\n", counted(conclusion.trials, "trial"),
             conclusion.failures, conclusion.stopped_by);
  if (!conclusion.best.empty()) {
    fmt::print("Best: {}\nSite: {}\n", printable(conclusion.best),
               printable((out / "site" / "index.html").string()));
  }
  fmt::print("Page: {}\nHead: {}\n", printable((out / "search.html").string()), conclusion.head);
  std::fflush(stdout);
}

}  // namespace

Exit run_search(const SearchOptions& options) {
  const search::Observer observer{
      .progress = [](const std::string& line) { fmt::print(stderr, "{}\n", printable(line)); },
      .warn = [](const std::string& warning) { warn({&warning, 1}); }};
  search::Tuning tuning = search::read_tuning(options.tuning, observer.warn);
  apply_flags(options, tuning);
  const search::Recipe recipe = search::read_recipe(options.card);

  schedulers::stop_on_signals();
  schedulers::stop_on_interrupt();
  const search::Conclusion conclusion = search::run(tuning, recipe, options.out, observer);
  print(conclusion, options.out);
  if (const int signal = schedulers::stop_signal(); signal != 0) {
    fmt::print(stderr, "Run the same command to go on.\n");
    return static_cast<Exit>(static_cast<int>(Exit::kStopped) + signal);
  }
  if (!conclusion.error.empty()) throw Error(conclusion.error);
  if (!conclusion.best.empty()) return Exit::kDone;
  throw Error(fmt::format("no trial has succeeded, so none is best. Their logs are in {}.",
                          (fs::path(options.out) / "trials").string()));
}

}  // namespace lockstep::cli
