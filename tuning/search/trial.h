#pragma once

#include <filesystem>

#include "schedulers/launch/launcher.h"
#include "tuning/search/measurement.h"
#include "tuning/search/tuning_file.h"

// One configuration's folder. All that is known of a trial is in it, and its line of the history is worked
// out from it alone. So a search that resumes, and `verify`, come to the line that the first search wrote.
//
//     trials/007/trial.json     the configuration
//                job-1/         each job that was started: its logs, and how it ended
//                trial-007/     each repeat's benchmark run, which is the script's $TRACE_DIR
//                trial-007-r2/
namespace lockstep::search {

constexpr std::string_view kTrialsFolder = "trials";
constexpr std::string_view kScriptCopy = "run_script.sh";  // in each run

struct JobEnd {
  schedulers::Ending ending;
  Nanos ended_at{};
  double devices = 1;

  [[nodiscard]] double gpu_hours() const { return seconds(ending.ran_for) * devices / 3600; }
};

struct Job {
  std::filesystem::path folder;
  int64_t repeat = 1;
  LauncherKind launcher = LauncherKind::kLocal;
  Nanos started_at{};
  std::optional<JobEnd> end;
};

class Trial {
 public:
  static Trial create(const std::filesystem::path& out, int64_t number, const Json& config);
  // Throws Error if the folder is damaged.
  static Trial open(const std::filesystem::path& out, int64_t number);
  // Of the trials that have a folder, in order.
  static std::vector<int64_t> numbers_in(const std::filesystem::path& out);
  // From the search's folder.
  static std::filesystem::path folder_of(int64_t number);

  [[nodiscard]] int64_t number() const { return number_; }
  [[nodiscard]] Json config() const;
  [[nodiscard]] std::filesystem::path run_folder(int64_t repeat) const;
  [[nodiscard]] const std::vector<Job>& jobs() const { return jobs_; }
  [[nodiscard]] bool is_running() const { return !jobs_.empty() && !jobs_.back().end; }
  // Those that have a result, good or bad.
  [[nodiscard]] int64_t repeats_done() const;

  // Notes that the next repeat is about to start, and empties its run's folder.
  const Job& begin_job(LauncherKind launcher);
  void end_job(const JobEnd& end);

  // These measure each run once.
  [[nodiscard]] bool has_failed(const Objective& objective);
  // Its line of the history, without the chain. At least one repeat is done.
  [[nodiscard]] Json record(const Objective& objective);

 private:
  Trial(const std::filesystem::path& out, int64_t number);
  [[nodiscard]] std::filesystem::path next_job_folder() const;
  const Measurement& measurement(const Job& job, const Objective& objective);

  int64_t number_;
  std::filesystem::path folder_;
  std::vector<Job> jobs_;
  std::map<int64_t, Measurement> measured_;  // by repeat
};

// What a line of the history tells a policy. Throws Error if its configuration is not in the space.
Observation observation_of(const Json& record, const Space& space);

}  // namespace lockstep::search
