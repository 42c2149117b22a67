#include "pipeline/process.h"

#include <fmt/format.h>

#include <set>

#include "core/algorithms.h"
#include "core/dates.h"
#include "core/messages.h"
#include "core/text.h"
#include "pipeline/benchmark_config.h"
#include "pipeline/cost_meter.h"
#include "pipeline/ingest.h"
#include "pipeline/outlets/delivery.h"
#include "pipeline/outlets/repairs.h"
#include "pipeline/publish.h"
#include "pipeline/refusals.h"
#include "pipeline/sharing/conceal_plan.h"
#include "pipeline/sharing/public_folder.h"
#include "pipeline/upkeep/matching.h"
#include "pipeline/upkeep/merge.h"
#include "pipeline/upkeep/regressions.h"
#include "pipeline/upkeep/staleness.h"
#include "pipeline/user_metrics.h"
#include "storage/output_folder.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using schedulers::ProgressObserver;
using storage::OutputFolder;

ProgressObserver observer_of(const Request& request, Phase phase) {
  if (!request.observer) return {};
  return [&request, phase](const schedulers::Progress& progress) { request.observer(phase, progress); };
}

// A dry run plans without the files that it has not parsed, so the runs that they lie in are not yet known.
void expect_changes_around(std::span<const std::string> unparsed, Agenda& agenda) {
  std::set<uint64_t> places;
  for (const std::string& file : unparsed)
    std::ranges::copy(places_of(file), std::inserter(places, places.end()));
  for (Item& item : agenda.items) {
    if (!places.contains(item.is_found ? item.manifest->run.location : item.stored->location)) continue;
    item.is_newly_archived = false;
    item.warning.clear();
    item.redo = {item.name(), true, true, true, {}, {"files in its folder are new or changed"}};
  }
}

bool has_outdated_shards(const storage::RunEntry& entry) {
  return !entry.ranks.empty() && !ShardCache::is_of_this_reader(entry.ranks.front().captures.front().shard);
}

// One invocation. Every process has one, and takes its steps together with the others.
class Update {
 public:
  Update(const Team& team, const Request& request, fs::path out)
      : team_(team), request_(request), out_(std::move(out)), paths_(request.paths) {}

  Outcome run() && {
    step("open", [this] { open(); });
    user_metrics_ = broadcast(team_.exchange, std::move(user_metrics_));

    intake_ = ingest_all(team_, inputs_, *cache_, index_,
                         {request_.force, request_.dry_run, observer_of(request_, Phase::kReading)});
    meter_.end_phase("read");

    std::vector<Assignment> assignments;
    step("plan", [&] {
      if (team_.exchange.is_root()) assignments = plan();
    });
    if (request_.dry_run) return std::move(outcome_);

    Analysis analysis = analyse_runs(team_, broadcast(team_.exchange, std::move(assignments)),
                                     {*cache_, user_metrics_, model_ ? &*model_ : nullptr, out_},
                                     observer_of(request_, Phase::kAnalysing));
    meter_.end_phase("analyse");

    step("publish", [&] {
      if (team_.exchange.is_root() && (!analysis.stop || !analysis.runs.empty()))
        conclude(std::move(analysis.runs), !analysis.stop);
    });
    if (analysis.stop) std::rethrow_exception(analysis.stop);
    outcome_.costs = std::move(meter_).finish(team_.exchange);
    return std::move(outcome_);
  }

 private:
  void step(std::string name, const std::function<void()>& work) {
    agree_on(team_.exchange, work);
    meter_.end_phase(std::move(name));
  }

  // Whatever can be wrong with the request is found before the folder is touched.
  void open() {
    if (request_.policy == "public") {
      concealer_.emplace(request_.key_file, request_.policy_file, out_);
    } else {
      internal_ = anonymize::make_policy(request_.policy);
    }
    cache_.emplace(OutputFolder::shard_directory(out_), policy(), request_.classifier,
                   concealer_ ? &*concealer_ : nullptr);
    if (!request_.model.empty()) model_ = read_model(request_.model);
    if (!team_.exchange.is_root()) return;

    window_ = dashboards::Window::parse(request_.since);
    if (!request_.push.empty()) gateway_.emplace(request_.push, "--push");
    if (!request_.webhook.empty()) webhook_.emplace(request_.webhook, "--webhook");
    if (!request_.repairs.empty()) repairs_ = read_repairs(request_.repairs);
    UserMetrics given = read_metric_files(request_.metrics_dir);
    outcome_.warnings = std::move(given.warnings);
    if (!request_.config.empty()) add_listed_traces();
    roots_ = project(paths_, normal_path);
    if (roots_.empty()) OutputFolder::require(out_);
    inputs_ = discover(paths_);
    refuse_output_among_inputs(out_, inputs_, paths_);
    if (inputs_.empty() && !OutputFolder::is_one(out_)) fail_for_lack_of_traces(paths_);

    open_folder();
    refuse_emptied_roots(roots_, held_);
    if (request_.repairs.empty()) repairs_ = std::move(held_.repairs);
    user_metrics_ = std::move(request_.metrics_dir.empty() ? held_.user_metrics : given.metrics);
  }

  void open_folder() {
    if (concealer_) {
      for (const fs::path& root : roots_) refuse_secrets_within(out_, {root});
      PublicFolder::refuse_other_files(out_);
    }
    if (!request_.dry_run) folder_.emplace(out_);
    held_ = read_holdings(out_);
    if (concealer_) {
      public_.emplace(out_, *concealer_, request_.dry_run).reveal(held_);
      index_ = FileIndex(out_, &concealer_->key());
      repairs_ = conceal_repairs(repairs_, concealer_->redactor());
    } else if (!PublicFolder::is_one(out_)) {
      index_ = FileIndex(out_);
    } else if (!roots_.empty() || !request_.repairs.empty()) {
      PublicFolder::refuse_internal_input(out_);
    }
  }

  [[nodiscard]] const anonymize::Policy& policy() const { return concealer_ ? *concealer_ : *internal_; }

  void add_listed_traces() {
    ListedTraces listed = read_benchmark_config(request_.config, request_.trace_root);
    outcome_.missing_traces = std::ssize(listed.missing);
    append(outcome_.warnings, std::move(listed.missing));
    append(paths_, std::move(listed.paths));
  }

  std::vector<Assignment> plan() {
    std::vector<Manifest> found = plan_runs(intake_.files, roots_, policy());
    if (public_) public_->conceal(found, intake_.files);
    if (found.empty() && intake_.unparsed.empty()) require_earlier_runs();
    const bool has_other_metrics = !std::ranges::equal(
        describe_metrics(user_metrics_), held_.metric_info, [](const MetricInfo& a, const MetricInfo& b) {
          return std::tie(a.name, a.version, a.label, a.description) ==
                 std::tie(b.name, b.version, b.label, b.description);
        });
    agenda_ = make_agenda({roots_, intake_.files, std::move(found), request_.force}, std::move(held_));
    if (public_) public_->conceal(agenda_);
    agenda_.has_changed = agenda_.has_changed || has_other_metrics;

    std::optional<std::string> cause_model;
    if (model_ || !roots_.empty()) cause_model = model_ ? model_->digest : "";
    outcome_.left_stale =
        find_stale(agenda_, {out_, index_, user_metrics_, cause_model, request_.force, !roots_.empty()});
    outcome_.work = count_work(intake_.files);
    if (request_.dry_run) {
      foretell();
      return {};
    }
    if (model_ && !fs::exists(kept_model_path(out_, model_->digest)))
      write_model(kept_model_path(out_, model_->digest), model_->trees);

    std::vector<Assignment> assignments;
    for (const Item& item : agenda_.items) {
      if (item.redo.any())
        assignments.push_back(assign(item, item.is_found || roots_.empty() ? cause_model : std::nullopt));
    }
    return assignments;
  }

  void require_earlier_runs() const {
    for (size_t i = 0; i < held_.runs.size(); ++i) {
      if (roots_.empty() || lay_under(roots_, held_.runs[i], held_.entries[i])) return;
    }
    if (!roots_.empty()) fail_for_lack_of_traces(paths_);
    throw Error(fmt::format("{} holds no run. Add some with `lockstep process`.", out_.string()));
  }

  static Assignment assign(const Item& item, const std::optional<std::string>& cause_model) {
    Assignment assignment{*item.manifest, item.redo, cause_model ? *cause_model : item.stored->cause_model,
                          !item.is_found};
    if (replay_holds(item)) assignment.replay = item.stored->replay;
    if (item.redo.sql.empty()) return assignment;
    if (!item.redo.calls) assignment.ranks = item.entry.ranks;
    if (!item.redo.diagnosis) assignment.steps = item.stored->steps;
    return assignment;
  }

  void foretell() {
    expect_changes_around(intake_.unparsed, agenda_);
    for (const Item& item : agenda_.items) {
      if (item.redo.any()) outcome_.work.redone.push_back(item.redo);
    }
    outcome_.unparsed = std::move(intake_.unparsed);
    report_agenda();
  }

  void report_agenda() {
    outcome_.stored_runs = std::ssize(agenda_.items);
    for (const Item& item : agenda_.items) {
      if (item.is_newly_archived) outcome_.newly_archived.push_back(item.name());
      if (!item.warning.empty()) outcome_.warnings.push_back(item.warning);
    }
    const int64_t outdated = std::ranges::count_if(agenda_.items, [this](const Item& item) {
      return !item.is_found && (roots_.empty() || item.redo.any()) && has_outdated_shards(item.entry);
    });
    if (outdated > 0) {
      outcome_.warnings.push_back(
          fmt::format("an earlier reader made the shards of {}, so metrics may lack what it did not keep. "
                      "Only processing the traces again mends that.",
                      counted(outdated, "run")));
    }
  }

  void conclude(std::vector<AnalysedRun> analysed, bool is_finished) {
    for (const AnalysedRun& run : analysed) {
      if (!run.failure.empty()) ++outcome_.left_stale;
      std::set<std::string> files;
      for (const storage::RankEntry& rank : run.ranks) files.insert(rank.calls_file);
      files.erase("");
      for (const std::string& file : files) index_.seal(OutputFolder::calls_directory(out_) / file);
    }
    Work& work = outcome_.work;
    work.started_at = started_at_;
    merge_results(agenda_, std::move(analysed), user_metrics_, work);
    report_agenda();

    Edition edition{.results = {describe_metrics(user_metrics_)},
                    .user_metrics = user_metrics_,
                    .repairs = std::move(repairs_),
                    .window = window_,
                    .has_changed = agenda_.has_changed};
    std::vector<RunResult>& runs = edition.results.runs;
    std::vector<size_t> found;
    for (Item& item : agenda_.items) {
      if (!item.stored) continue;
      if (item.is_found || item.is_unreadable) found.push_back(runs.size());
      runs.push_back(std::move(*item.stored));
      edition.entries.push_back(std::move(item.entry));
    }
    edition.regressions = find_regressions(runs);
    work.finished_at = current_time();
    work.is_complete = is_finished;
    if (public_) {
      outcome_.redactions = public_->publish(*folder_, edition, work);
    } else {
      publish(*folder_, edition, work);
    }

    if (!roots_.empty()) index_.retain(intake_.files, cache_->id(), digests_of(runs));
    if (request_.prune && is_finished) outcome_.pruned = prune_shards(out_, runs, edition.entries, index_);
    index_.save();
    if (is_finished) deliver(edition);

    if (!request_.repairs.empty()) append(outcome_.warnings, doubts_about(edition.repairs, runs));
    append(outcome_.warnings, warnings_of_failures(user_metrics_, runs));
    for (const size_t i : found) {
      if (const Regression* slow = find_regression(edition.regressions, runs[i].name))
        outcome_.regressions.push_back(*slow);
      outcome_.runs.push_back(std::move(runs[i]));
    }
  }

  void deliver(const Edition& edition) {
    if (gateway_) append(outcome_.warnings, push_metrics(*folder_, *gateway_));
    if (!webhook_) return;
    // A finding is posted once, so it needs no window unless one is asked for.
    const dashboards::Window window = request_.since.empty() ? dashboards::Window{.from = 0ns} : window_;
    append(outcome_.warnings,
           post_findings(*folder_, *webhook_, window.select(edition.showing(current_time()))));
  }

  const Team& team_;
  const Request& request_;
  fs::path out_;
  Nanos started_at_ = current_time();
  CostMeter meter_;
  std::unique_ptr<const anonymize::Policy> internal_;  // there is one of these two
  std::optional<Concealer> concealer_;
  std::optional<ShardCache> cache_;
  std::optional<ModelFile> model_;
  std::vector<UserMetric> user_metrics_;

  // Only the root fills these.
  std::vector<fs::path> paths_;  // as they were given
  std::vector<fs::path> roots_;
  dashboards::Window window_;
  dashboards::Repairs repairs_;
  std::optional<http::Url> gateway_, webhook_;
  std::vector<InputFile> inputs_;
  std::optional<OutputFolder> folder_;
  std::optional<PublicFolder> public_;
  Holdings held_;
  FileIndex index_;
  Intake intake_;
  Agenda agenda_;
  Outcome outcome_;
};

}  // namespace

Outcome process(const Team& team, const Request& request, const fs::path& out) {
  return Update(team, request, out).run();
}

}  // namespace lockstep::pipeline
