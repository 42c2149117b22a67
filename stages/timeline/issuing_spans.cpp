#include "stages/timeline/issuing_spans.h"

#include <algorithm>
#include <iterator>
#include <tuple>

namespace lockstep::timeline {

IssuingSpans::IssuingSpans(const Trace& trace) {
  std::ranges::copy_if(trace.events[Table::kMarks], std::back_inserter(spans_), [&](const Event& mark) {
    const Role role = trace.name(mark).role;
    return role == Role::kCommEnqueue || role == Role::kCommOperator;
  });
  std::ranges::stable_sort(spans_, {}, [&](const Event& span) {
    return std::tuple(span.track, span.start, -span.duration, trace.name(span).role == Role::kCommEnqueue);
  });
  for (size_t i = 0; i < spans_.size(); ++i) parents_.push_back(climb(previous(i), spans_[i]));
}

size_t IssuingSpans::last_before(const Event& launch) const {
  const auto after =
      std::ranges::upper_bound(spans_, std::pair(launch.track, launch.start), {},
                               [](const Event& span) { return std::pair(span.track, span.start); });
  return on_track(after - spans_.begin() - 1, launch.track);
}

size_t IssuingSpans::climb(size_t i, const Event& inner) const {
  while (i != kNone && spans_[i].end() < std::min(inner.end(), inner.start + 1ns)) i = parents_[i];
  return i;
}

}  // namespace lockstep::timeline
