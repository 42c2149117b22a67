#include "live/counters/vitals.h"

#include <fmt/format.h>

#include "core/algorithms.h"
#include "live/counters/layers.h"
#include "live/counters/slow_links.h"
#include "stages/diagnose/wording.h"

namespace lockstep::live {
namespace {

// A link matters only if the ranks spend this share of their time in calls.
constexpr double kLeastShareInCalls = 0.1;

// The ranks' time in calls, and in all: lately, or over whole steps if those are long and that shows more.
Usage sum_waiting(const JobHistory& job) {
  Usage most;
  for (const Nanos span : {Nanos(2s), kLongestIdleLink}) {
    Usage sum;
    for (const auto& [rank, history] : job) {
      const Usage usage = history.usage(span);
      sum.elapsed += usage.elapsed;
      sum.in_calls += usage.share(&Usage::in_calls) * usage.elapsed;
    }
    if (sum.share(&Usage::in_calls) > most.share(&Usage::in_calls)) most = sum;
  }
  return most;
}

}  // namespace

struct Vitals::Histories {
  JobHistory job;
};

Vitals::Vitals() : histories_(std::make_unique<Histories>()) {}
Vitals::~Vitals() = default;

void Vitals::add(TraceRank rank, Nanos now, const Sample& sample, Nanos in_calls) {
  histories_->job[rank].add(now, sample, in_calls);
}

void Vitals::explain(Finding& finding, Nanos span) const {
  explain_with_counters(finding, histories_->job, span);
}

double Vitals::starved_share(TraceRank rank, Nanos span) const {
  const auto found = histories_->job.find(rank);
  return found == histories_->job.end() ? 0 : found->second.usage(span).share(&Usage::run_queue);
}

bool Vitals::is_writing(TraceRank rank, Nanos span) const {
  const auto found = histories_->job.find(rank);
  return found != histories_->job.end() && found->second.wrote_within(span);
}

std::vector<Finding> Vitals::find_slow_links(const Roster& roster, Nanos now) const {
  const JobHistory& job = histories_->job;
  std::vector<SlowLink> links = find_slow_ports(job, roster, now);
  for (SlowLink& path : find_slow_paths(job, roster, now)) {
    const auto overlaps = [&](const SlowLink& known) { return path.ranks.count_shared(known.ranks) > 0; };
    if (std::ranges::none_of(links, overlaps)) links.push_back(std::move(path));
  }
  if (links.empty()) return {};
  const Usage waiting = sum_waiting(job);
  const double share = waiting.share(&Usage::in_calls);
  if (share < kLeastShareInCalls) return {};

  return project(links, [&](const SlowLink& link) {
    Finding finding{
        .kind = FindingKind::kSlowRank,
        .cause = Cause::kNetwork,
        .layer = Layer::kNetwork,
        .confidence = link.confidence,
        .lost = round_nanos(1e9 * link.excess_share * waiting.in_calls),
        .summary =
            fmt::format("{}: a slow link holds back a job that spends {:.0f}% of its time in calls; {}.",
                        diagnose::describe_ranks(link.ranks, roster), 100 * share, link.symptom),
        .next_step = "Check its NIC, cable and switch port for errors, a lowered speed and traffic shaping.",
        .evidence = link.evidence};
    diagnose::name_culprits(finding, link.ranks, roster);
    return finding;
  });
}

}  // namespace lockstep::live
