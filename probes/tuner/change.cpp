#include "probes/tuner/change.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace lockstep::probes::tuner {
namespace {

constexpr size_t kCallsInAWindow = 8;
constexpr size_t kUsualWindows = 3;
constexpr int kLastingWindows = 4;
const double kLeastChange = std::log(1.4);

}  // namespace

bool ChangeWatch::add(std::span<const Timing> timings) {
  for (const auto [bytes, seconds] : timings) {
    if (seconds > 0) window_.push_back(std::log(seconds / static_cast<double>(std::max<int64_t>(bytes, 1))));
    if (window_.size() < kCallsInAWindow) continue;
    const double level = median(std::exchange(window_, {}));
    if (usual_.size() < kUsualWindows) {
      usual_.push_back(level);
      continue;
    }
    const double change = level - median(usual_);
    if (std::abs(change) < kLeastChange) {
      streak_ = 0;
    } else {
      streak_ = change > 0 ? std::max(streak_, 0) + 1 : std::min(streak_, 0) - 1;
    }
  }
  return has_changed_ || std::abs(streak_) >= kLastingWindows;
}

}  // namespace lockstep::probes::tuner
