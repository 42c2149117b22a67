#include "stages/align/waits.h"

#include <algorithm>

#include "core/algorithms.h"
#include "core/statistics.h"

namespace lockstep::align {
std::optional<SplitCollective> split_collective(std::span<const CallRecord> members, const Clocks& clocks) {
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
  const bool impossible = synchronizes(first.op) && -overlap > kTimestampJitter + (3 * error);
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
               .start = starts.front(),
               .start_spread = starts.back() - starts.front(),
               .end_spread = last_to_end.end - first_to_end.end};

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
                             .slot = first.series_index,
                             .complete = split.row.ranks == first.group_size});
    split.row.wait += wait;
    transfers.push_back(as_double(span.length() - wait));
  }
  split.row.transfer = round_nanos(median(std::move(transfers)));
  return split;
}

}  // namespace lockstep::align
