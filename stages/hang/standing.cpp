#include "stages/hang/standing.h"

#include <map>

#include "core/algorithms.h"

namespace lockstep::hang {
namespace {

// For each lane.
constexpr size_t kFinishedKept = 12;
constexpr size_t kPendingKept = 24;
// How far back a rank's habits are looked up.
constexpr size_t kHistoryCalls = 1024;

Traffic traffic_of(const RecordedCall& call) {
  if (!is_point_to_point(call.op)) return Traffic::kCollectives;
  if (call.peer < 0 || call.op == Op::kSendRecv) return Traffic::kUnaddressed;
  return call.op == Op::kSend ? Traffic::kSends : Traffic::kReceives;
}

// The counters may know of a call whose entry was lost.
void add_unlisted_calls(RankRecord& record) {
  std::vector<int64_t> listed(record.groups.size());
  for (const RecordedCall& call : record.calls)
    listed[call.group] = call.pending() ? INT64_MAX : std::max(listed[call.group], call.sequence);
  for (size_t row = 0; row < listed.size(); ++row) {
    const RecordedGroup& group = record.groups[row];
    const int64_t done = std::max(listed[row], group.finished);
    if (group.finished == kUnknownCount || group.entered <= done) continue;
    record.calls.push_back({.group = static_cast<int32_t>(row),
                            .position = record.calls.empty() ? 0 : record.calls.back().position + 1,
                            .sequence = done + 1});
  }
}

class Summary {
 public:
  explicit Summary(const RankRecord& record) : record_(record), calls_(record.calls) {
    signatures_ = project(calls_, [](const RecordedCall& call) {
      const int64_t size = call.op == Op::kAllToAll ? 0 : call.input_elements;  // which varies by design
      return hash_combine(hash_text(call.type), call.group, call.op, call.peer, size);
    });
    for (size_t i = 0; i < calls_.size(); ++i) {
      const bool follows_gap = i > 0 && calls_[i].position > calls_[i - 1].position + 1;
      if (follows_gap) first_not_overtaken_ = i;
      if (!calls_[i].pending()) first_not_overtaken_ = i + 1;
    }
    is_whole_ = calls_.empty() || calls_.back().position + 1 == std::ssize(calls_);
  }

  [[nodiscard]] std::vector<Lane> lanes() const {
    std::map<std::tuple<int32_t, Traffic, int32_t>, std::vector<size_t>> rows;
    for (size_t row = 0; row < record_.groups.size(); ++row) {
      if (record_.groups[row].entered != kUnknownCount)
        rows.try_emplace({static_cast<int32_t>(row), Traffic::kCollectives, -1});
    }
    for (size_t i = 0; i < calls_.size(); ++i) {
      const Traffic traffic = traffic_of(calls_[i]);
      rows[{calls_[i].group, traffic, traffic == Traffic::kUnaddressed ? -1 : calls_[i].peer}].push_back(i);
    }
    return project(rows, [&](const auto& entry) {
      const auto [group, traffic, peer] = entry.first;
      return fill({.group = group, .traffic = traffic, .peer = peer}, entry.second);
    });
  }

  [[nodiscard]] Nanos longest_gap() const {
    Nanos longest{};
    for (size_t i = calls_.size() - std::min(calls_.size(), kHistoryCalls); i < calls_.size(); ++i) {
      if (!calls_[i].pending()) longest = std::max(longest, gap_after(i));
    }
    return longest;
  }

 private:
  [[nodiscard]] Nanos gap_after(size_t i) const {
    const bool timed = i + 1 < calls_.size() && calls_[i].created > 0ns;
    return timed ? std::max(0ns, calls_[i + 1].created - calls_[i].created) : 0ns;
  }

  // A device works through its queue in order, a batch at a time. Gloo's threads take up every group at once.
  [[nodiscard]] bool is_at_front(size_t i) const {
    const RecordedCall& call = calls_[i];
    if (i <= first_not_overtaken_ || call.state == CallState::kStarted) return true;
    const RecordedCall& first = calls_[first_not_overtaken_];
    return record_.groups[call.group].group.backend == Backend::kHost ||
           (call.group == first.group && call.sequence == first.sequence &&
            is_point_to_point(call.op) == is_point_to_point(first.op));
  }

  void look_up_habit(size_t i, KeptCall& call) const {
    for (size_t earlier = i - std::min(i, kHistoryCalls); earlier < i; ++earlier) {
      if (signatures_[earlier] != signatures_[i] || calls_[earlier].pending()) continue;
      size_t alike = 1;
      while (alike < kHabitual && alike <= earlier && signatures_[earlier - alike] == signatures_[i - alike])
        ++alike;
      // Alike as far back as the record goes.
      if (alike > std::max<size_t>(earlier, 2)) alike = kHabitual;
      call.familiarity = std::max(call.familiarity, static_cast<int32_t>(alike));
      call.longest_before = std::max(call.longest_before, gap_after(earlier));
    }
  }

  [[nodiscard]] Lane fill(Lane lane, std::vector<size_t> rows) const {
    const bool collectives = lane.traffic == Traffic::kCollectives;
    if (collectives) {  // a batch of collectives has one number
      rows.erase(std::ranges::unique(rows, {}, [&](size_t i) { return calls_[i].sequence; }).begin(),
                 rows.end());
    }
    const auto number = [&](size_t k) {
      return collectives ? calls_[rows[k]].sequence : static_cast<int64_t>(k) + 1;
    };
    const size_t open =
        std::ranges::find_if(rows, [&](size_t i) { return calls_[i].pending(); }) - rows.begin();

    lane.counts_from_start = collectives || is_whole_;
    lane.entered = std::max(collectives ? record_.groups[lane.group].entered : 0,
                            rows.empty() ? 0 : number(rows.size() - 1));
    lane.finished = open < rows.size() ? number(open) - 1 : lane.entered;
    for (size_t k = open - std::min(open, kFinishedKept); k < std::min(rows.size(), open + kPendingKept);
         ++k) {
      KeptCall& call = lane.calls.emplace_back(KeptCall{calls_[rows[k]]});
      call.sequence = number(k);
      call.at_front = k == open && is_at_front(rows[k]);
      call.overtaken = call.pending() && rows[k] < first_not_overtaken_;
      if (k != open) call.splits.clear();
      look_up_habit(rows[k], call);
    }
    return lane;
  }

  const RankRecord& record_;
  const std::vector<RecordedCall>& calls_;
  std::vector<uint64_t> signatures_;
  size_t first_not_overtaken_ = 0;
  bool is_whole_ = false;  // it holds every call that the rank made
};

}  // namespace

const KeptCall* Lane::find(int64_t sequence) const {
  const auto found = std::ranges::find(calls, sequence, &KeptCall::sequence);
  return found == calls.end() ? nullptr : &*found;
}

Standing find_standing(TraceRank rank, RankRecord record) {
  add_unlisted_calls(record);
  const Summary summary(record);
  Standing standing{.rank = rank,
                    .from_log = record.from_log,
                    .last_seen = record.header.last_seen,
                    .longest_gap = summary.longest_gap(),
                    .calls = std::ssize(record.calls),
                    .pending_calls = std::ranges::count_if(record.calls, &RecordedCall::pending),
                    .lanes = summary.lanes()};
  if (!record.calls.empty()) {
    standing.last_call = record.calls.back().created;
    standing.last_position = record.calls.back().position;
  }
  standing.groups = std::move(record.groups);
  return standing;
}

}  // namespace lockstep::hang
