#include "probes/nccl/stopwatch.h"

#include <algorithm>

namespace lockstep::probes::nccl {
namespace {

// Some starts never get their stops.
constexpr size_t kMostLaps = 4096;

}  // namespace

void Stopwatch::watch(uint64_t task, int channels, const std::shared_ptr<TunedGroup>& group,
                      const TunedGroup::Measurement& measurement) noexcept try {
  const std::scoped_lock lock(mutex_);
  if (laps_.size() == kMostLaps) laps_.clear();
  laps_[task] = {group, measurement, channels};
} catch (const std::bad_alloc&) {
  return;  // the call goes untimed
}

void Stopwatch::start_channel(uint64_t task, uint64_t device_ns) {
  const std::scoped_lock lock(mutex_);
  const auto found = laps_.find(task);
  if (found == laps_.end()) return;
  Lap& lap = found->second;
  ++lap.started;
  lap.start_ns = std::min(lap.start_ns, device_ns);
}

void Stopwatch::stop_channel(uint64_t task, uint64_t device_ns) {
  const std::scoped_lock lock(mutex_);
  const auto found = laps_.find(task);
  if (found == laps_.end()) return;
  Lap& lap = found->second;
  lap.end_ns = std::max(lap.end_ns, device_ns);
  if (++lap.stopped < std::max(lap.channels, lap.started)) return;
  if (const std::shared_ptr<TunedGroup> group = lap.group.lock(); group && lap.end_ns > lap.start_ns) {
    lap.measurement.sample.timing.seconds = static_cast<double>(lap.end_ns - lap.start_ns) / 1e9;
    group->deliver(lap.measurement);
  }
  laps_.erase(found);
}

}  // namespace lockstep::probes::nccl
