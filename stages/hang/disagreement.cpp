#include "stages/hang/disagreement.h"

#include <fmt/core.h>

#include <map>

#include "core/algorithms.h"

namespace lockstep::hang {
namespace {

constexpr size_t kSiblingsAsked = 16;

struct Vote {
  TraceRank rank;
  const KeptCall* call = nullptr;
};

// One thing that members have to agree on. `of` is empty where the record does not say.
struct Aspect {
  std::string_view name;
  std::string (*of)(const RecordedCall&);
};

// The two ends of a transfer agree in all but this.
std::string_view noun_for(Op op) { return is_point_to_point(op) ? "a transfer" : name_of(op); }

constexpr std::array<Aspect, 5> kAspects{{
    {"operation",
     [](const RecordedCall& call) { return std::string(call.op == Op::kOther ? "" : noun_for(call.op)); }},
    {"size",
     [](const RecordedCall& call) {
       const bool compared =
           (has_uniform_size(call.op) || is_point_to_point(call.op)) && call.input_elements >= 0;
       return compared ? fmt::format("{} of {} elements", noun_for(call.op), call.input_elements) : "";
     }},
    {"output size",
     [](const RecordedCall& call) {
       const bool compared =
           (call.op == Op::kAllGather || call.op == Op::kReduceScatter) && call.output_elements > 0;
       return compared ? fmt::format("{} into {} elements", noun_for(call.op), call.output_elements) : "";
     }},
    {"type",
     [](const RecordedCall& call) {
       return call.type.empty() ? "" : fmt::format("{} of {}", noun_for(call.op), call.type);
     }},
    {"algorithm",
     [](const RecordedCall& call) {
       return call.algorithm.empty() ? "" : fmt::format("{} by {}", noun_for(call.op), call.algorithm);
     }},
}};

std::vector<Vote> votes_at(const Channel& channel, int64_t sequence) {
  std::vector<Vote> votes;
  for (const Seat& seat : channel.seats) {
    if (const KeptCall* call = seat.call(sequence)) votes.push_back({seat.rank(), call});
  }
  return votes;
}

// Members may give different shares to a gather, or take them from a scatter, if these add up to the whole.
bool has_uneven_shares(std::span<const Vote> votes, int32_t members) {
  const Op op = votes.front().call->op;
  if (op != Op::kAllGather && op != Op::kReduceScatter) return false;
  const auto whole = op == Op::kAllGather ? &RecordedCall::output_elements : &RecordedCall::input_elements;
  const auto share = op == Op::kAllGather ? &RecordedCall::input_elements : &RecordedCall::output_elements;
  int64_t left = votes.front().call->*whole;
  for (const Vote& vote : votes) {
    if (vote.call->op != op || vote.call->*whole != votes.front().call->*whole || left < 0) return false;
    left -= vote.call->*share;
  }
  return std::ssize(votes) == members ? left == 0 : left > 0;
}

// A rank that sets only the protocol does not contradict one that sets the algorithm too.
bool algorithms_conflict(const auto& sides) {
  std::array<std::vector<std::string>, 2> settings;
  for (const auto& [text, votes] : sides) {
    const std::string& both = votes.front().call->algorithm;
    const size_t slash = std::min(both.find('/'), both.size());
    if (slash > 0) settings[0].push_back(both.substr(0, slash));
    if (slash + 1 < both.size()) settings[1].push_back(both.substr(slash + 1));
  }
  for (std::vector<std::string>& values : settings) sort_unique(values);
  return settings[0].size() > 1 || settings[1].size() > 1;
}

std::map<std::string, int64_t> ask_siblings(const Channel& channel, int64_t sequence, const Aspect& aspect,
                                            std::span<const Channel> channels) {
  std::map<std::string, int64_t> answers;
  size_t asked = 0;
  for (const Channel& other : channels) {
    if (&other == &channel || other.traffic != Traffic::kCollectives ||
        other.group.size != channel.group.size || other.group.description != channel.group.description ||
        other.group.members == channel.group.members) {
      continue;
    }
    for (const Vote& vote : votes_at(other, sequence)) ++answers[aspect.of(*vote.call)];
    if (++asked == kSiblingsAsked) break;
  }
  return answers;
}

Disagreement judge(const Aspect& aspect, const std::map<std::string, std::vector<Vote>>& sides,
                   const std::map<std::string, int64_t>& siblings) {
  using Support = std::array<int64_t, 3>;
  constexpr std::array<std::string_view, 3> kGrounds{"majority", "history", "siblings"};
  std::vector<std::pair<Support, Side>> ranked;
  for (const auto& [text, votes] : sides) {
    int64_t familiarity = 0;
    for (const Vote& vote : votes) familiarity += vote.call->familiarity;
    ranked.emplace_back(
        Support{std::ssize(votes), familiarity, siblings.contains(text) ? siblings.at(text) : 0},
        Side{RankSet(project(votes, &Vote::rank)), text});
  }
  std::ranges::stable_sort(ranked, {}, &std::pair<Support, Side>::first);

  const Support& best = ranked.back().first;
  const size_t ground = std::ranges::mismatch(best, ranked[ranked.size() - 2].first).in1 - best.begin();
  const bool tied = ground == best.size();
  std::vector<TraceRank> strays;
  for (size_t i = 0; i < ranked.size() - (tied ? 0 : 1); ++i)
    append(strays, ranked[i].second.ranks.to_vector());
  return {.aspect = std::string(aspect.name),
          .sides = project(ranked, &std::pair<Support, Side>::second),
          .strays = RankSet(std::move(strays)),
          .decided_by = std::string(tied ? "nothing" : kGrounds[ground])};
}

// What i sends to j has to be what j expects from i. Totals prove nothing: they may differ by design, and be
// equal when a pair is wrong.
std::optional<Disagreement> compare_splits(const Channel& channel, int64_t sequence) {
  const size_t size = channel.seats.size();
  const auto splits_of = [&](size_t i) -> std::span<const int64_t> {
    const KeptCall* call = channel.seats[i].call(sequence);
    return call != nullptr && call->splits.size() == 2 * size ? call->splits : std::span<const int64_t>();
  };
  std::vector<std::span<const int64_t>> splits(size);
  for (size_t i = 0; i < size; ++i) splits[i] = splits_of(i);

  Disagreement found{.aspect = "splits", .decided_by = "nothing"};
  std::map<TraceRank, int64_t> wrong_pairs_of;
  int64_t wrong_pairs = 0;
  for (size_t from = 0; from < size; ++from) {
    for (size_t to = 0; to < size && !splits[from].empty(); ++to) {
      if (splits[to].empty() || splits[from][to] == splits[to][size + from]) continue;
      const TraceRank sender = channel.seats[from].rank();
      const TraceRank receiver = channel.seats[to].rank();
      ++wrong_pairs_of[sender];
      if (receiver != sender) ++wrong_pairs_of[receiver];
      if (wrong_pairs++ > 0) continue;
      found.sides = {{RankSet({sender}), fmt::format("all_to_all with {} elements for rank {}",
                                                     splits[from][to], receiver.value)},
                     {RankSet({receiver}), fmt::format("all_to_all with {} elements from rank {}",
                                                       splits[to][size + from], sender.value)}};
    }
  }
  if (wrong_pairs == 0) return std::nullopt;

  // Whoever is in every wrong pair explains them all.
  const auto in_all = [&](const auto& entry) { return entry.second == wrong_pairs; };
  if (std::ranges::count_if(wrong_pairs_of, in_all) == 1) {
    std::erase_if(wrong_pairs_of, std::not_fn(in_all));
    found.decided_by = "majority";
  }
  found.strays = RankSet(project(wrong_pairs_of, [](const auto& entry) { return entry.first; }));
  return found;
}

}  // namespace

std::optional<Disagreement> find_disagreement(const Channel& channel, int64_t sequence,
                                              std::span<const Channel> channels) {
  const std::vector<Vote> votes = votes_at(channel, sequence);
  if (votes.size() < 2 || channel.traffic == Traffic::kUnaddressed) return std::nullopt;
  for (const Aspect& aspect : kAspects) {
    std::map<std::string, std::vector<Vote>> sides;
    for (const Vote& vote : votes) sides[aspect.of(*vote.call)].push_back(vote);
    sides.erase("");
    if (sides.size() < 2 || (aspect.name.ends_with("size") && has_uneven_shares(votes, channel.group.size)) ||
        (aspect.name == "algorithm" && !algorithms_conflict(sides))) {
      continue;
    }
    const bool has_siblings = channel.traffic == Traffic::kCollectives;
    return judge(aspect, sides,
                 ask_siblings(channel, sequence, aspect, has_siblings ? channels : channels.first(0)));
  }
  const auto has_splits = [](const Vote& vote) { return !vote.call->splits.empty(); };
  return std::ranges::any_of(votes, has_splits) ? compare_splits(channel, sequence) : std::nullopt;
}

}  // namespace lockstep::hang
