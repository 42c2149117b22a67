#include "live/alerts/board.h"

#include <fmt/format.h>

#include <span>

#include "core/algorithms.h"
#include "core/text.h"
#include "dashboards/gauges.h"

namespace lockstep::live {
namespace {

using dashboards::Labels;
using Gauges = std::vector<dashboards::Gauge>;

constexpr size_t kLongestList = 500;  // bytes

// Prometheus refuses a whole scrape for one label that is not UTF-8.
void add(Gauges& gauges, const std::string& name, std::string help, Labels labels, auto value) {
  for (auto& [label, text] : labels) text = valid_utf8(text);
  gauges.push_back({"live_" + name, std::move(help), std::move(labels), static_cast<double>(value)});
}

std::string shortened(const std::string& list) {
  if (list.size() <= kLongestList) return list;
  return list.substr(0, std::min(list.rfind(',', kLongestList), kLongestList)) + ",...";
}

void add_alerts(Gauges& gauges, const std::map<std::string, Alert>& standing) {
  std::vector<const Alert*> alerts = project(standing, [](const auto& entry) { return &entry.second; });
  std::ranges::stable_sort(alerts, {}, &Alert::raised);
  for (const Alert* alert : std::span(alerts).first(std::min(alerts.size(), kExportedAlerts))) {
    const Finding& finding = alert->finding;
    const Labels labels{{"run", alert->job},
                        {"alert", alert->id},
                        {"kind", std::string(name_of(finding.kind))},
                        {"cause", std::string(name_of(finding.cause))},
                        {"layer", std::string(name_of(finding.layer))},
                        {"rank", shortened(finding.ranks.to_string())},
                        {"host", shortened(fmt::to_string(fmt::join(finding.hosts, ",")))}};
    add(gauges, "alert_confidence_ratio", "How well the evidence supports an alert that stands.", labels,
        finding.confidence);
    add(gauges, "alert_raised_timestamp_seconds", "When an alert that stands was raised.", labels,
        alert->raised / 1s);
  }
}

void add_jobs(Gauges& gauges, std::span<const JobStatus> jobs) {
  for (const JobStatus& job : jobs.first(std::min(jobs.size(), kExportedJobs))) {
    const Labels labels{{"run", job.job}};
    add(gauges, "world_size", "Ranks in a running job.", labels, job.world_size);
    add(gauges, "ranks_heard", "Ranks of which an agent has lately reported.", labels, job.ranks_heard);
    add(gauges, "calls_received", "Calls of a job that this collector has received.", labels, job.calls);
    add(gauges, "calls_dropped", "Calls for which a job's probes had no room.", labels, job.dropped_calls);
    add(gauges, "longest_wait_seconds", "The longest that a rank has been waiting for a call in flight.",
        labels, seconds(job.longest_wait));
  }
}

}  // namespace

void Board::restore(const Alert& alert) {
  const std::lock_guard lock(mutex_);
  standing_.try_emplace(alert.id, alert);
}

bool Board::raise(const Alert& alert) {
  const std::lock_guard lock(mutex_);
  if (!standing_.try_emplace(alert.id, alert).second) return false;
  ++raised_;
  return true;
}

bool Board::withdraw(const Alert& alert) {
  const std::lock_guard lock(mutex_);
  if (standing_.erase(alert.id) == 0) return false;
  ++withdrawn_;
  return true;
}

void Board::show(std::vector<JobStatus> jobs) {
  std::ranges::stable_sort(jobs, std::greater(), &JobStatus::world_size);
  const std::lock_guard lock(mutex_);
  jobs_ = std::move(jobs);
}

void Board::count_failure(Outlet outlet) {
  const std::lock_guard lock(mutex_);
  ++failures_[static_cast<size_t>(outlet)];
}

std::string Board::render() const {
  Gauges gauges;
  {
    const std::lock_guard lock(mutex_);
    add_alerts(gauges, standing_);
    add_jobs(gauges, jobs_);
    add(gauges, "jobs", "Jobs that are running, exported or not.", {}, jobs_.size());
    add(gauges, "alerts_standing", "Alerts that stand, exported or not.", {}, standing_.size());
    add(gauges, "alerts_raised", "Alerts that this collector has raised.", {}, raised_);
    add(gauges, "alerts_withdrawn", "Alerts that this collector has withdrawn.", {}, withdrawn_);
    for (size_t i = 0; i < failures_.size(); ++i) {
      add(gauges, "outlet_failures", "Alerts and withdrawals for which an outlet has failed.",
          {{"outlet", std::string(name_of(static_cast<Outlet>(i)))}}, failures_[i]);
    }
  }
  return dashboards::serialize_gauges(gauges);
}

}  // namespace lockstep::live
