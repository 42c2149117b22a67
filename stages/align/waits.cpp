#include "stages/align/waits.h"

#include <algorithm>

#include "core/algorithms.h"
#include "core/statistics.h"

namespace lockstep::align {
namespace {

bool arrives_before_sent(Members members, std::span<const Interval> spans, Nanos tolerance) {
  if (members.size() != 2 || members[0].sends == members[1].sends) return false;
  const size_t sender = members[0].sends ? 0 : 1;
  return spans[1 - sender].end + tolerance < spans[sender].begin;
}

// The members of a ring finish a part of the transfer apart, so a late end has to exceed the whole of it.
TraceRank late_to_end(Members members, std::span<const Interval> spans, Nanos all_arrived, Nanos tolerance) {
  if (!synchronizes(members.front().op)) return kNoRank;
  std::vector<Nanos> ends = project(spans, &Interval::end);
  const size_t last = std::ranges::max_element(ends) - ends.begin();
  std::ranges::sort(ends);
  const Nanos usual = ends[(ends.size() - 1) / 2];
  return ends.back() - usual > tolerance + std::max(0ns, usual - all_arrived) ? members[last].rank : kNoRank;
}

}  // namespace

std::optional<SplitCollective> split_collective(Members members, const Clocks& clocks) {
  const CallRecord& first = members.front();
  const ClockId reference = clocks.of({first.capture, first.rank}).reference;
  std::vector<Interval> spans;
  Nanos error{};
  bool comparable = true;
  for (const CallRecord& member : members) {
    const Clock clock = clocks.of({member.capture, member.rank});
    // Drift within one call is far below the error, and a duration should stay what the trace says.
    spans.push_back(member.span.shifted(clock.corrected(member.span.end) - member.span.end));
    error = std::max(error, clock.error);
    comparable = comparable && clock.reference == reference;
  }

  const Nanos overlap = std::ranges::min(spans, {}, &Interval::end).end - std::ranges::max(spans).begin;
  const Nanos tolerance = kTimestampJitter + (3 * error);
  const bool impossible =
      synchronizes(first.op) ? -overlap > tolerance : arrives_before_sent(members, spans, tolerance);
  if (impossible && first.basis != MatchBasis::kSequence) return std::nullopt;
  if (impossible || !comparable) {
    // Durations need no clock: take it that all ended together.
    const Nanos end = spans.front().end;
    for (Interval& span : spans) span = span.shifted(end - span.end);
  }

  std::vector<Nanos> starts = project(spans, &Interval::begin);
  const size_t last = std::ranges::max_element(starts) - starts.begin();
  std::ranges::sort(starts);
  const auto [first_to_end, last_to_end] = std::ranges::minmax(spans, {}, &Interval::end);

  SplitCollective split;
  split.row = {.key = first.key,
               .group = first.group,
               .step = std::ranges::max(members, {}, &CallRecord::step).step,
               .op = first.op,
               .basis = first.basis,
               .size = std::ranges::max(members, {}, &CallRecord::size).size,
               .ranks = static_cast<int32_t>(members.size()),
               .last_rank = members[last].rank,
               .late_end_rank = late_to_end(members, spans, starts.back(), tolerance),
               .start = starts.front(),
               .start_spread = starts.back() - starts.front(),
               .end_spread = last_to_end.end - first_to_end.end};

  const bool complete = split.row.ranks == first.group_size &&
                        std::ranges::all_of(members, [](const CallRecord& member) { return member.alone; });
  // A member that has lost calls counts the later ones too low.
  const int32_t slot = std::ranges::max(members, {}, &CallRecord::series_index).series_index;
  std::vector<double> transfers;
  for (const Interval span : spans) {
    // A member of a broadcast can finish before others start, and has then not waited for those.
    const Nanos released = *std::prev(std::ranges::upper_bound(starts, span.end));
    const Nanos wait = (synchronizes(first.op) ? std::min(starts.back(), span.end) : released) - span.begin;
    split.timings.push_back({.key = first.key,
                             .group = first.group,
                             .all_arrived = starts.back(),
                             .lead = starts.back() - span.begin,
                             .wait = wait,
                             .step = split.row.step,
                             .slot = slot,
                             .members = split.row.ranks,
                             .complete = complete});
    split.row.wait += wait;
    transfers.push_back(as_double(span.length() - wait));
  }
  split.row.transfer = round_nanos(median(std::move(transfers)));
  return split;
}

}  // namespace lockstep::align
