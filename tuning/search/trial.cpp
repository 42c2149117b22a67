#include "tuning/search/trial.h"

#include <fmt/core.h>

#include <cmath>

#include "core/algorithms.h"
#include "core/dates.h"
#include "core/json_text.h"
#include "core/replace_file.h"
#include "core/text.h"
#include "dashboards/json.h"
#include "schedulers/launch/clues.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;
using dashboards::or_null;
using schedulers::Ending;

constexpr std::string_view kTrialFile = "trial.json";
constexpr std::string_view kStartFile = "started.json";
constexpr std::string_view kEndFile = "ended.json";

// By Ending::Kind.
constexpr auto kEndings = spelled("done", "out_of_memory", "crash", "timeout", "lost");

Nanos nanos_of(const Json& count) { return Nanos(count.get<int64_t>()); }

Job read_job(const fs::path& folder) {
  const Json start = read_record(folder / kStartFile);
  Job job{folder, start.at("repeat"),
          start.at("launcher") == "slurm" ? LauncherKind::kSlurm : LauncherKind::kLocal,
          nanos_of(start.at("started_at_ns"))};
  if (!fs::exists(folder / kEndFile)) return job;
  const Json end = read_record(folder / kEndFile);
  const auto* kind = std::ranges::find(kEndings, end.at("ending").get<std::string>());
  if (kind == kEndings.end())
    throw Error(fmt::format("{} has no known ending", (folder / kEndFile).string()));
  job.end = JobEnd{{static_cast<Ending::Kind>(kind - kEndings.begin()), end.at("reason"),
                    nanos_of(end.at("ran_for_ns")), end.at("job_id")},
                   nanos_of(end.at("ended_at_ns")),
                   end.at("devices")};
  return job;
}

bool has_result(const Job& job) { return job.end && job.end->ending.kind != Ending::kLost; }

Outcome outcome_of(const Ending& ending, const Measurement& measured) {
  if (ending.kind == Ending::kOutOfMemory) return Outcome::kOutOfMemory;
  if (ending.kind == Ending::kTimeout) return Outcome::kTimeout;
  if (ending.kind != Ending::kDone) return Outcome::kCrash;
  if (measured.score) return Outcome::kSuccess;
  const bool lacked_memory = schedulers::read_clue(ending.reason).clue == schedulers::Clue::kOutOfMemory;
  return lacked_memory ? Outcome::kOutOfMemory : Outcome::kMissingMetric;
}

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

std::optional<double> standard_error(const std::vector<double>& values) {
  if (values.size() < 2) return std::nullopt;
  const double centre = mean(values);
  const double variance =
      mean(project(values, [centre](double value) { return std::pow(value - centre, 2); }));
  return std::sqrt(variance / static_cast<double>(values.size() - 1));
}

// Fills in what only a success has.
void add_results(const std::map<int64_t, Measurement>& repeats, Json& record) {
  std::vector<double> scores;
  std::map<std::string, std::vector<double>> metrics;
  for (const auto& [repeat, measured] : repeats) {
    scores.push_back(measured.score.value_or(NAN));
    for (const auto& [name, value] : measured.metrics) metrics[name].push_back(value);
  }
  record["score"] = mean(scores);
  record["noise"] = or_null(standard_error(scores));
  for (const auto& [name, values] : metrics) record["metrics"][name] = mean(values);

  const Measurement& last = repeats.rbegin()->second;
  record["work"] = {{"sequences", dashboards::number_or_null(last.work.sequences)},
                    {"tokens", dashboards::number_or_null(last.work.tokens)},
                    {"activation_bytes", or_null(last.work.activation_bytes)},
                    {"layout", last.work.layout}};
  record["breakdown"] = last.breakdown ? json_of(*last.breakdown) : Json();
  record["findings"] = Json::parse(last.findings);
}

}  // namespace

fs::path Trial::folder_of(int64_t number) { return fs::path(kTrialsFolder) / fmt::format("{:03}", number); }

Trial::Trial(const fs::path& out, int64_t number) : number_(number), folder_(out / folder_of(number)) {}

Trial Trial::create(const fs::path& out, int64_t number, const Json& config) {
  Trial trial(out, number);
  fs::create_directories(trial.folder_);
  replace_file(trial.folder_ / kTrialFile, json_document(Json{{"trial", number}, {"config", config}}));
  return trial;
}

Trial Trial::open(const fs::path& out, int64_t number) {
  Trial trial(out, number);
  while (fs::exists(trial.next_job_folder() / kStartFile))
    trial.jobs_.push_back(read_job(trial.next_job_folder()));
  return trial;
}

std::vector<int64_t> Trial::numbers_in(const fs::path& out) {
  std::vector<int64_t> numbers;
  std::error_code none;
  for (const fs::path& folder : fs::directory_iterator(out / kTrialsFolder, none)) {
    const std::optional<int64_t> number = parse_integer(folder.filename().string());
    if (number && fs::exists(out / folder_of(*number) / kTrialFile)) numbers.push_back(*number);
  }
  sort_unique(numbers);
  return numbers;
}

Json Trial::config() const { return read_record(folder_ / kTrialFile).at("config"); }

fs::path Trial::run_folder(int64_t repeat) const {
  return folder_ / fmt::format("trial-{:03}{}", number_, repeat == 1 ? "" : fmt::format("-r{}", repeat));
}

fs::path Trial::next_job_folder() const { return folder_ / fmt::format("job-{}", jobs_.size() + 1); }

int64_t Trial::repeats_done() const { return std::ranges::count_if(jobs_, has_result); }

const Job& Trial::begin_job(LauncherKind launcher) {
  const Job job{next_job_folder(), repeats_done() + 1, launcher, current_time()};
  for (const fs::path& folder : {job.folder, run_folder(job.repeat)}) {
    fs::remove_all(folder);
    fs::create_directories(folder);
  }
  replace_file(job.folder / kStartFile, json_document(Json{{"repeat", job.repeat},
                                                           {"launcher", name_of(launcher)},
                                                           {"started_at_ns", job.started_at.count()}}));
  return jobs_.emplace_back(job);
}

void Trial::end_job(const JobEnd& end) {
  Job& job = jobs_.back();
  replace_file(job.folder / kEndFile, json_document(Json{{"ending", kEndings.at(end.ending.kind)},
                                                         {"reason", end.ending.reason},
                                                         {"ran_for_ns", end.ending.ran_for.count()},
                                                         {"job_id", end.ending.job_id},
                                                         {"ended_at_ns", end.ended_at.count()},
                                                         {"devices", end.devices}}));
  job = read_job(job.folder);
}

const Measurement& Trial::measurement(const Job& job, const Objective& objective) {
  if (const auto known = measured_.find(job.repeat); known != measured_.end()) return known->second;
  const Ending ending = job.end.value_or(JobEnd()).ending;
  return measured_[job.repeat] = ending.kind == Ending::kDone ? measure(run_folder(job.repeat), objective)
                                                              : Measurement{.reason = ending.reason};
}

bool Trial::has_failed(const Objective& objective) {
  return std::ranges::any_of(
      jobs_, [&](const Job& job) { return has_result(job) && !measurement(job, objective).score; });
}

Json Trial::record(const Objective& objective) {
  if (repeats_done() == 0) throw Error(fmt::format("no job in {} has ended", folder_.string()));
  Json record{{"trial", number_},
              {"config", config()},
              {"status", name_of(Outcome::kSuccess)},
              {"score", nullptr},
              {"noise", nullptr},
              {"metrics", Json::object()},
              {"reason", nullptr},
              {"objective", objective.in_words()},
              {"started_at", format_time(jobs_.front().started_at)}};
  Json repeats = Json::array();
  Nanos ran_for{};
  double gpu_hours = 0;
  for (const Job& job : jobs_) {
    const JobEnd end = job.end.value_or(JobEnd());
    record["ended_at"] = format_time(end.ended_at);
    ran_for += end.ending.ran_for;
    gpu_hours += end.gpu_hours();
    if (!has_result(job)) continue;
    const Measurement& measured = measurement(job, objective);
    const std::string_view status = name_of(outcome_of(end.ending, measured));
    repeats.push_back({{"run", measured.score ? Json(measured.run) : Json()},
                       {"folder", (folder_of(number_) / run_folder(job.repeat).filename()).string()},
                       {"logs", (folder_of(number_) / job.folder.filename()).string()},
                       {"status", status},
                       {"score", or_null(measured.score)},
                       {"metrics", measured.metrics},
                       {"seconds", seconds(end.ending.ran_for)},
                       {"devices", dashboards::number_or_null(end.devices)},
                       {"job_id", end.ending.job_id}});
    if (measured.score) continue;
    record["status"] = status;
    record["reason"] = status == name_of(Outcome::kMissingMetric) ? measured.reason : end.ending.reason;
  }
  record["seconds"] = seconds(ran_for);
  record["gpu_hours"] = gpu_hours;
  record["repeats"] = std::move(repeats);
  if (!has_failed(objective)) add_results(measured_, record);
  record["files"] = digests_below(folder_);
  return record;
}

Observation observation_of(const Json& record, const Space& space) {
  Observation seen{config_from(record.at("config"), space),
                   from_name<Outcome>(record.at("status").get<std::string>()).value_or(Outcome::kCrash)};
  if (seen.outcome != Outcome::kSuccess) {
    seen.reason = record.at("reason");
    return seen;
  }
  seen.score = record.at("score").get<double>();
  if (record.at("noise").is_number()) seen.noise = record.at("noise").get<double>();
  if (record.at("breakdown").is_object()) seen.breakdown = breakdown_from(record.at("breakdown"));
  seen.findings = json_line(record.at("findings"));
  return seen;
}

}  // namespace lockstep::search
