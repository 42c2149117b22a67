#include "stages/diagnose/standings.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/algorithms.h"
#include "stages/align/grouping.h"
#include "stages/diagnose/peers.h"
#include "stages/diagnose/wording.h"

namespace lockstep::diagnose {
namespace {

constexpr int64_t kLeastCalls = 3;
constexpr double kWidestSizeRatio = 2;
// Of the traced time, exposed or not. Tiny calls differ by more than any margin, and would mislead the
// search.
constexpr double kLeastDelay = 0.002;

struct Margins {
  double slowdown;  // between the medians
  double gap;       // between its faster calls and the siblings' slower ones
};
constexpr Margins kOnDevice{1.15, 1.08};
constexpr Margins kOnHost{1.3, 1.15};  // where the scheduler adds its noise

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

std::optional<SlowTransfers> find_slowness(const Entry& entry, Yardstick usual, Margins margins) {
  const TransferTally& tally = *entry.tally;
  SlowTransfers slow{.op = entry.kind->op,
                     .tally = &tally,
                     .typical = tally.durations.quantile(0.5),
                     .expected = round_nanos(usual.median)};
  const bool always = as_double(slow.typical) > margins.slowdown * usual.median &&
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
  slow.lost = round_nanos((1 - ratio(slow.expected, slow.typical)) * as_double(exposed)) + tally.knock_on;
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
        if (yardsticks[i]) judge(alike[i], *yardsticks[i]);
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

  void judge(const Entry& entry, Yardstick usual) {
    Standing& standing = *entry.standing;
    standing.proven_size = std::max(standing.proven_size.value_or(kUnknownSize), entry.tally->size);
    const bool looks_slow =
        as_double(entry.tally->durations.quantile(0.5)) > margins_.slowdown * usual.median;
    const std::optional<SlowTransfers> slow = find_slowness(entry, usual, margins_);
    if (looks_slow || slow) doubted_.insert(&standing);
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

// Without hosts, the messages between two stages may or may not leave theirs, so only those between the same
// two are alike.
auto family_of(const Entry& entry, const Survey& survey, const Roster& roster) {
  const RankSet& members = entry.standing->group->members;
  int32_t stage = -1;
  if (entry.kind->op == Op::kSendRecv && roster.host_of(members[0]).empty()) {
    stage = survey.profile_of(members[0]).row.stage;
  }
  return std::tuple(entry.kind->op, members.size(), members[1].value - members[0].value,
                    entry.standing->crosses_hosts(), stage);
}

}  // namespace

std::vector<Standing> compare_groups(const Survey& survey, std::span<const GroupRow> groups,
                                     const Roster& roster) {
  std::vector<Standing> standings;
  standings.reserve(groups.size());
  std::map<decltype(family_of({}, survey, roster)), std::vector<Entry>> families;
  for (const GroupRow& row : groups) {
    if (row.group.members.size() < 2) continue;
    Standing& standing =
        standings.emplace_back(Standing{.group = &row.group,
                                        .inferred = row.inferred && row.group.name != align::kPairName,
                                        .hosts = hosts_of(row.group.members, roster),
                                        .is_whole = untraced_in(row.group, roster).empty()});
    for (const auto* found : tallies_of(row, survey.blame.transfers, roster)) {
      const auto& [kind, tally] = *found;
      if (tally.durations.count() < kLeastCalls || kind.size_class == TransferKind::kMixed) continue;
      const Entry entry{&kind, &tally, &standing};
      families[family_of(entry, survey, roster)].push_back(entry);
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
