#include "stages/diagnose/standings.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "core/algorithms.h"
#include "stages/align/grouping.h"
#include "stages/diagnose/peers.h"

namespace lockstep::diagnose {
namespace {

constexpr int64_t kLeastCalls = 3;
constexpr double kSigmas = 5;
constexpr double kWidestSizeRatio = 2;
// Of the traced time, exposed or not. Tiny calls differ by more than any margin, and would mislead the
// search.
constexpr double kLeastDelay = 0.002;

struct Margins {
  double slowdown;  // between the medians
  double change;    // between its later and its earlier steps
  double gap;       // between its faster calls and the siblings' slower ones
};
constexpr Margins kOnDevice{1.15, 1.4, 1.08};
constexpr Margins kOnHost{1.3, 3, 1.15};  // where the scheduler adds its noise

// One kind of collective in one group.
struct Entry {
  const TransferKind* kind;
  const TransferTally* tally;
  Standing* standing;
};

// Of the siblings' durations.
struct Yardstick {
  double median = 0;
  double upper_quartile = 0;
};

// A smaller message takes no longer than a larger one, and that no longer than in proportion. So the
// durations of `pool`, scaled up to `size`, are what a healthy group needs at most.
std::vector<Yardstick> yardsticks_at(ByteCount size, std::span<const Entry> pool) {
  const auto of_others = [&](double fraction) {
    return medians_of_others(project(pool, [&](const Entry& entry) {
      const double scale =
          size.value <= entry.tally->size.value
              ? 1
              : static_cast<double>(size.value) / static_cast<double>(entry.tally->size.value);
      return scale * as_double(entry.tally->durations.quantile(fraction));
    }));
  };
  const std::vector<double> medians = of_others(0.5);
  const std::vector<double> upper_quartiles = of_others(0.75);
  std::vector<Yardstick> yardsticks;
  yardsticks.reserve(pool.size());
  for (size_t i = 0; i < pool.size(); ++i) yardsticks.push_back({medians[i], upper_quartiles[i]});
  return yardsticks;
}

// Whether `slow` is beyond how the group's transfers change from step to step, which a lasting fault does not
// touch.
bool is_beyond_noise(const SlowTransfers& slow, size_t steps) {
  std::vector<double> changes;
  Nanos before{};
  for (const auto& [id, step] : slow.tally->steps) {
    if (before > 0ns) changes.push_back(std::abs(std::log(ratio(std::max(1ns, step.typical), before))));
    before = step.typical;
  }
  if (changes.empty()) return true;
  const double error = 1.3 * median(std::move(changes)) / std::sqrt(steps);
  return std::log(ratio(slow.typical, std::max(1ns, slow.expected))) > kSigmas * error;
}

std::optional<SlowTransfers> find_slowness(const Entry& entry, Yardstick usual, Margins margins) {
  const TransferTally& tally = *entry.tally;
  SlowTransfers slow{.op = entry.kind->op,
                     .tally = &tally,
                     .typical = tally.durations.quantile(0.5),
                     .expected = round_nanos(usual.median)};
  // A median's standard error is 1.25 sigma / sqrt(n), and the upper quartile lies 0.67 sigma above it.
  const double error_ns =
      1.85 * (usual.upper_quartile - usual.median) / std::sqrt(static_cast<double>(tally.durations.count()));
  const bool always = as_double(slow.typical) >
                          std::max(margins.slowdown * usual.median, usual.median + (kSigmas * error_ns)) &&
                      as_double(tally.durations.quantile(0.25)) > margins.gap * usual.upper_quartile;

  // The steps at the end in which it was slow without exception.
  const auto is_slow = [&](const auto& step) {
    return as_double(step.second.typical) > margins.slowdown * usual.upper_quartile;
  };
  const auto onset = std::find_if_not(tally.steps.rbegin(), tally.steps.rend(), is_slow).base();
  const auto steps_before = static_cast<size_t>(std::distance(tally.steps.begin(), onset));
  const bool lately =
      tally.steps.size() - steps_before >= kStepsToJudge && steps_before >= 2 &&
      2 * std::count_if(tally.steps.begin(), onset, is_slow) < static_cast<ptrdiff_t>(steps_before);
  if (!always && !lately) return std::nullopt;

  Nanos exposed = tally.exposed;
  if (lately) {
    const std::map<StepId, StepTransfers> slow_steps(onset, tally.steps.end());
    slow.since = onset->first;
    slow.typical = round_nanos(
        median(project(slow_steps, [](const auto& step) { return as_double(step.second.typical); })));
    exposed = 0ns;
    for (const auto& [id, step] : slow_steps) exposed += step.exposed;
  }
  if (!is_beyond_noise(slow, tally.steps.size() - (lately ? steps_before : 0))) return std::nullopt;
  slow.lost = round_nanos((1 - ratio(slow.expected, slow.typical)) * as_double(exposed)) + tally.knock_on;
  return slow;
}

// From its first steps, which are healthy if anything is.
std::optional<SlowTransfers> find_change(const Entry& entry, Margins margins) {
  const std::map<StepId, StepTransfers>& steps = entry.tally->steps;
  if (steps.size() < 2 * kStepsToJudge || entry.tally->size == kUnknownSize) return std::nullopt;
  std::vector<double> first_ns;
  for (auto step = steps.begin(); first_ns.size() < kStepsToJudge; ++step)
    first_ns.push_back(as_double(step->second.typical));
  margins.slowdown = margins.change;
  std::optional<SlowTransfers> slow =
      find_slowness(entry, {median(first_ns), std::ranges::max(first_ns)}, margins);
  // A few steps are a poorer yardstick than many siblings.
  if (!slow || !slow->since || !is_beyond_noise(*slow, 1)) return std::nullopt;
  slow->against_own_past = true;
  return slow;
}

class Judge {
 public:
  Judge(Margins margins, Nanos traced_time) : margins_(margins), traced_time_(traced_time) {}

  // Each size is compared with its own, and also with those near it: a slow host can be in all the groups of
  // one pipeline stage, and the other stages hold other numbers of parameters.
  void compare_family(std::span<Entry> family) {
    for (const std::span<const Entry> alike :
         chunks_by(family, [](const Entry& entry) { return entry.kind->size_class; })) {
      std::vector<std::optional<Yardstick>> yardsticks(alike.size());
      const ByteCount size =
          std::ranges::max(project(alike, [](const Entry& entry) { return entry.tally->size; }));
      std::vector<Entry> pool(alike.begin(), alike.end());
      tighten(yardsticks, size, pool);
      std::ranges::copy_if(family, std::back_inserter(pool),
                           [&](const Entry& entry) { return is_near(entry, alike.front()); });
      if (pool.size() > alike.size()) tighten(yardsticks, size, pool);
      tighten_for_main_hosts(yardsticks, size, pool);
      for (size_t i = 0; i < alike.size(); ++i) {
        judge(alike[i], yardsticks[i]);
      }
    }
  }

  [[nodiscard]] bool doubts(const Standing& standing) const { return doubted_.contains(&standing); }

 private:
  static bool is_near(const Entry& other, const Entry& entry) {
    const auto [small, large] = std::minmax(other.tally->size.value, entry.tally->size.value);
    return other.kind->size_class != entry.kind->size_class && small > 0 &&
           static_cast<double>(large) <= kWidestSizeRatio * static_cast<double>(small);
  }

  // `pool` begins with the entries that `yardsticks` are for.
  static void tighten(std::span<std::optional<Yardstick>> yardsticks, ByteCount size,
                      std::span<const Entry> pool) {
    if (std::ranges::count(pool, pool.front().standing, &Entry::standing) == std::ssize(pool)) return;
    const std::vector<Yardstick> found = yardsticks_at(size, pool);
    for (size_t i = 0; i < yardsticks.size(); ++i) {
      if (!yardsticks[i] || found[i].median < yardsticks[i]->median) yardsticks[i] = found[i];
    }
  }

  // One slow host can be in most of the groups, so those are also held against the rest alone.
  static void tighten_for_main_hosts(std::span<std::optional<Yardstick>> yardsticks, ByteCount size,
                                     std::span<const Entry> pool) {
    std::map<std::string_view, std::vector<size_t>> entries_at;
    for (size_t i = 0; i < pool.size(); ++i) {
      for (const std::string& host : pool[i].standing->hosts) entries_at[host].push_back(i);
    }
    for (const auto& [host, entries] : entries_at) {
      if (2 * entries.size() <= pool.size() || entries.size() == pool.size() ||
          !pool.front().standing->crosses_hosts())
        continue;
      std::vector<Entry> rest{pool[entries.front()]};
      for (size_t i = 0; i < pool.size(); ++i) {
        if (!std::ranges::binary_search(entries, i)) rest.push_back(pool[i]);
      }
      const Yardstick found = yardsticks_at(size, rest).front();
      for (const size_t i : entries) {
        if (i < yardsticks.size() && yardsticks[i] && found.median < yardsticks[i]->median)
          yardsticks[i] = found;
      }
    }
  }

  void judge(const Entry& entry, std::optional<Yardstick> usual) {
    Standing& standing = *entry.standing;
    std::optional<SlowTransfers> slow = usual ? find_slowness(entry, *usual, margins_) : std::nullopt;
    if (!slow) slow = find_change(entry, margins_);
    if (!usual && !slow) return;
    standing.proven_size = std::max(standing.proven_size.value_or(kUnknownSize), entry.tally->size);
    if (slow || as_double(entry.tally->durations.quantile(0.5)) > margins_.slowdown * usual->median)
      doubted_.insert(&standing);
    if (!slow || !standing.is_whole ||
        as_double(slow->typical - slow->expected) * static_cast<double>(entry.tally->durations.count()) <
            kLeastDelay * as_double(traced_time_))
      return;
    standing.lost += slow->lost;
    if (!standing.worst || slow->lost > standing.worst->lost) standing.worst = slow;
  }

  Margins margins_;
  Nanos traced_time_;
  std::set<const Standing*> doubted_;
};

std::vector<std::string> hosts_among(const RankSet& members, std::span<const std::string> by_rank) {
  std::vector<std::string> hosts;
  for (const TraceRank rank : members.to_vector()) {
    if (rank.index() < by_rank.size() && !by_rank[rank.index()].empty())
      hosts.push_back(by_rank[rank.index()]);
  }
  sort_unique(hosts);
  return hosts;
}

// Without hosts, the messages between two stages may or may not leave theirs, so only those between the same
// two are alike.
auto family_of(const Entry& entry, const Survey& survey) {
  const RankSet& members = entry.standing->group->members;
  int32_t stage = -1;
  if (entry.kind->op == Op::kSendRecv && entry.standing->hosts.empty()) {
    stage = survey.profile_of(members[0]).row.stage;
  }
  return std::tuple(entry.kind->op, members.size(), members[1].value - members[0].value,
                    entry.standing->crosses_hosts(), stage);
}

}  // namespace

std::vector<std::string> link_hosts(const Roster& roster) {
  std::vector<std::string> hosts(roster.world_size);
  for (const auto& [rank, host] : roster.hosts) hosts[rank.index()] = host;
  const auto is_known = [](const std::string& host) { return !host.empty(); };
  const auto is_first = [](const auto& entry) { return entry.second == DeviceIndex(0); };
  if (std::ranges::any_of(hosts, is_known) || std::ranges::all_of(roster.devices, is_first)) return hosts;
  // Launchers give a host's ranks its devices in order.
  for (const auto& [rank, device] : roster.devices)
    hosts[rank.index()] = std::to_string(rank.value - device.value);
  return hosts;
}

std::vector<Standing> compare_groups(const Survey& survey, std::span<const GroupRow> groups,
                                     const Roster& roster) {
  const std::vector<std::string> hosts = link_hosts(roster);
  std::vector<Standing> standings;
  standings.reserve(groups.size());
  std::map<decltype(family_of({}, survey)), std::vector<Entry>> families;
  for (const GroupRow& row : groups) {
    if (row.group.members.size() < 2) continue;
    Standing& standing =
        standings.emplace_back(Standing{.group = &row.group,
                                        .inferred = row.inferred && row.group.name != align::kPairName,
                                        .hosts = hosts_among(row.group.members, hosts),
                                        .is_whole = untraced_in(row.group, roster).empty()});
    for (const auto* found : tallies_of(row, survey.blame.transfers, roster)) {
      const auto& [kind, tally] = *found;
      if (tally.durations.count() < kLeastCalls || kind.size_class == TransferKind::kMixed) continue;
      const Entry entry{&kind, &tally, &standing};
      families[family_of(entry, survey)].push_back(entry);
    }
  }

  Judge judge(survey.on_device() ? kOnDevice : kOnHost, survey.traced_time);
  for (auto& [key, family] : families) {
    std::ranges::stable_sort(family, {}, [](const Entry& entry) { return entry.kind->size_class; });
    judge.compare_family(family);
  }
  std::vector<Standing> compared;
  for (const Standing& standing : standings) {
    if (!standing.proven_size) continue;
    compared.push_back(standing);
    if (judge.doubts(standing)) compared.back().proven_size.reset();
  }
  return compared;
}

}  // namespace lockstep::diagnose
