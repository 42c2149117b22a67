#include "live/collector/last_ranks.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/json_text.h"
#include "core/text.h"
#include "stages/diagnose/wording.h"

namespace lockstep::live {

std::optional<Finding> find_last_ranks(const Job& job, const CollectorSettings& settings) {
  std::vector<TraceRank> waiting;
  std::vector<TraceRank> last;
  Finding finding{.kind = FindingKind::kHang};
  Nanos shortest = Nanos::max();
  bool are_stopped = true;
  for (const auto& [number, rank] : job.ranks()) {
    if (rank.state == ProcessState::kGone) continue;
    if (!job.is_heard(rank) || rank.waited() > 0ns) return std::nullopt;
    (rank.closed ? waiting : last).push_back(number);
    finding.lost += rank.waited_at_end();
    shortest = std::min(shortest, rank.still_for());
    are_stopped = are_stopped && (rank.closed || rank.state == ProcessState::kStopped);
    if (job.vitals().is_writing(number, settings.hang_after)) return std::nullopt;
  }
  if (waiting.empty() || last.empty() || shortest < (are_stopped ? settings.hang_after : settings.grace))
    return std::nullopt;

  diagnose::name_culprits(finding, RankSet(std::move(last)), job.roster());
  finding.cause = are_stopped ? Cause::kSilent : Cause::kNotEntered;
  finding.layer = are_stopped ? Layer::kHost : Layer::kApplication;
  finding.confidence = are_stopped ? 0.98 : 0.7;
  finding.summary = fmt::format("{} {}; this has kept {} from ending for {}.",
                                diagnose::describe_ranks(finding.ranks, job.roster()),
                                are_stopped ? "is stopped by a signal or a debugger"
                                            : "makes no more calls, and does not leave the job",
                                counted(std::ssize(waiting), "rank"), format_duration(shortest));
  finding.next_step = "Take the rank's stack, and look for what it does after its last call.";
  finding.evidence = json_line(nlohmann::ordered_json{
      {"shown_by", "overdue"}, {"waiting_ranks", RankSet(std::move(waiting)).to_string()}});
  job.vitals().explain(finding, settings.hang_after);
  return finding;
}

}  // namespace lockstep::live
