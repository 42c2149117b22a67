#include "core/probed.h"

namespace lockstep {
namespace {

constexpr size_t kLongestText = 256;
constexpr int64_t kMostCalls = int64_t{1} << 50;
constexpr int64_t kMostBytes = int64_t{1} << 50;
constexpr Nanos kLatest{4'000'000'000'000'000'000};

template <class E>
bool is_known(E value) {
  return static_cast<size_t>(value) < spellings(value).size();
}

bool is_text(const std::string& text) {
  return text.size() <= kLongestText && text.find('\0') == std::string::npos;
}
bool is_count(int64_t calls) { return calls >= 0 && calls <= kMostCalls; }
bool is_time(Nanos time) { return time >= 0ns && time <= kLatest; }

}  // namespace

bool is_sound(const ProbedRank& rank) {
  return is_text(rank.job) && is_text(rank.launch) && is_text(rank.host) && rank.rank.value >= 0 &&
         rank.rank.value < rank.world_size && rank.world_size <= kMaxRanks;
}

bool is_sound(const ProbedGroup& group) {
  return group.row < kMostProbedGroups && is_text(group.name) && group.place >= 0 &&
         group.place < group.size && group.size <= kMaxRanks && is_known(group.library) &&
         is_count(group.entered);
}

bool is_sound(const ProbedCall& call, const ProbedGroup& group) {
  return is_count(call.position) && is_count(call.sequence) && is_time(call.start) && is_time(call.awaited) &&
         is_time(call.end) && (call.end == 0ns || call.end >= call.start) && call.size >= kUnknownSize &&
         call.size.value <= kMostBytes && call.step >= 0 && call.peer >= -1 && call.peer < group.size &&
         is_known(call.op) && is_known(call.type);
}

}  // namespace lockstep
