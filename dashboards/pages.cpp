#include "dashboards/pages.h"

#include <set>

#include "core/algorithms.h"
#include "core/dates.h"
#include "dashboards/charts/charts.h"
#include "dashboards/fleet.h"
#include "dashboards/site.h"
#include "dashboards/slowest.h"
#include "dashboards/window.h"

namespace lockstep::dashboards {
namespace {

constexpr size_t kCollectivesListed = 10;
constexpr size_t kKernelsListed = 12;

Json collectives_of(const RunResult& run) {
  return project(slowest_collectives(run, kCollectivesListed), [](const SlowCollective& slow) {
    const CollectiveRow& row = *slow.row;
    return Json{{"op", name_of(row.op)},
                {"members", slow.members},
                {"step", row.step.valid() ? Json(row.step.number) : Json()},
                {"bytes", row.size == kUnknownSize ? Json() : Json(row.size.value)},
                {"spread_seconds", seconds(row.start_spread)},
                {"transfer_seconds", seconds(row.transfer)},
                {"last_rank", row.last_rank.value},
                {"last_host", slow.last_host}};
  });
}

// The other members of the collectives that a culprit was last to enter.
std::string held_up_by(const Finding& finding, const RunResult& run) {
  std::set<GroupKey> entered_last;
  for (const CollectiveRow& collective : run.collectives) {
    if (finding.ranks.contains(collective.last_rank)) entered_last.insert(collective.group);
  }
  std::vector<TraceRank> ranks;
  for (const GroupRow& group : run.groups) {
    if (entered_last.contains(group.key)) append(ranks, group.group.members.to_vector());
  }
  std::erase_if(ranks, [&](TraceRank rank) { return finding.ranks.contains(rank); });
  sort_unique(ranks);
  return RankSet(std::move(ranks)).to_string();
}

Json time_of(const Showing& showing, const RunResult& run) {
  const Nanos time = showing.time_of(run);
  return is_calendar_time(time) ? Json(format_time(time)) : Json();
}

Json incident_of(const Showing& showing, const Incident& incident) {
  return {{"host", incident.node},
          {"run", incident.run->name},
          {"page", page_of_run(incident.run->name)},
          {"time", time_of(showing, *incident.run)},
          {"kind", name_of(incident.finding->kind)},
          {"cause", name_of(incident.finding->cause)},
          {"confidence", incident.finding->confidence},
          {"lost_seconds", seconds(incident.lost)},
          {"hosts", incident.finding->hosts.size()},
          {"repaired", incident.is_repaired}};
}

}  // namespace

Json run_page(const RunResult& run, const Json& row, const Json& metric_info) {
  return {
      {"row", row},
      {"metric_info", metric_info},
      {"job_id", run.job_id},
      {"culprits", project(run.findings, [](const Finding& finding) { return finding.ranks.to_string(); })},
      {"held_up", project(run.findings, [&](const Finding& finding) { return held_up_by(finding, run); })},
      {"coverage", coverage_of(run)},
      {"heat_map", heat_map_of(run)},
      {"collectives", collectives_of(run)},
      {"bandwidth", bandwidth_curves_of(run)},
      {"traffic_per", run.traffic.per_step ? "step" : "capture"},
      {"matrices", {{"ranks", rank_matrix_of(run)}, {"hosts", host_matrix_of(run)}}},
      {"bursts", bursts_of(run)},
      {"replay", replay_of(run)},
      {"kernels", top_kernels_of(run, kKernelsListed)}};
}

Json fleet_page(const Showing& showing) {
  const std::vector<const RunResult*> runs = Window{.from = 0ns}.select(showing);
  int64_t without_host = 0;
  for (const RunResult& run : showing.results.runs) {
    without_host += std::ranges::count_if(
        run.findings, [](const Finding& finding) { return !finding.ranks.empty() && finding.hosts.empty(); });
  }
  Json repairs = Json::array();
  for (const auto& [host, time] : showing.repairs) repairs.push_back(Json::array({host, format_time(time)}));
  return {{"newest_capture", format_time(newest_capture(showing))},
          {"run_times", project(runs, [&](const RunResult* run) { return time_of(showing, *run); })},
          {"incidents", project(incidents_of(showing, runs),
                                [&](const Incident& incident) { return incident_of(showing, incident); })},
          {"findings_without_host", without_host},
          {"repairs", repairs}};
}

}  // namespace lockstep::dashboards
