#include "stages/timeline/launches.h"

#include <algorithm>

namespace lockstep::timeline {

Launches::Launches(const Trace& trace) {
  by_correlation_.reserve(trace.events[Table::kLaunches].size());
  for (const Event& launch : trace.events[Table::kLaunches]) {
    if (launch.correlation != 0) by_correlation_.emplace_back(launch.correlation, &launch);
  }
  // A merge sort, because the file has them in a few sorted runs.
  std::ranges::stable_sort(by_correlation_, {}, [](const auto& entry) { return entry.first; });

  Nanos first = Nanos::max();
  for (const Event& event : trace.events[Table::kDevice]) {
    if (event.start < first && of(event) != nullptr) first = event.start;
  }
  if (first != Nanos::max()) first_launched_start_ = first;
}

const Event* Launches::of(const Event& device_event) const {
  const auto found = std::ranges::lower_bound(by_correlation_, device_event.correlation, {},
                                              [](const auto& entry) { return entry.first; });
  return found != by_correlation_.end() && found->first == device_event.correlation ? found->second : nullptr;
}

Nanos Launches::issue_time(const Event& device_event) const {
  const Event* launch = of(device_event);
  return launch == nullptr ? device_event.start : launch->start;
}

bool Launches::predates_capture(const Event& device_event) const {
  // CUPTI hands out correlation ids in order. Some traces have none.
  if (device_event.correlation == 0 || by_correlation_.empty() || of(device_event) != nullptr) return false;
  return device_event.correlation < by_correlation_.front().first ||
         device_event.start < first_launched_start_;
}

}  // namespace lockstep::timeline
