#pragma once

#include <cstdint>
#include <vector>

#include "core/trace.h"

namespace lockstep::timeline {

// The host spans that issue communication, as a forest for each thread. They are numbered by thread and
// start.
class IssuingSpans {
 public:
  static constexpr size_t kNone = SIZE_MAX;

  explicit IssuingSpans(const Trace& trace);

  [[nodiscard]] size_t size() const { return spans_.size(); }
  [[nodiscard]] const Event& operator[](size_t i) const { return spans_[i]; }
  [[nodiscard]] size_t parent(size_t i) const { return parents_[i]; }
  [[nodiscard]] bool is_innermost(size_t i) const { return i + 1 == size() || parents_[i + 1] != i; }
  // These stay on one thread, and give kNone if there is no such span.
  [[nodiscard]] size_t previous(size_t i) const { return on_track(i - 1, spans_[i].track); }
  [[nodiscard]] size_t last_before(const Event& launch) const;
  [[nodiscard]] size_t innermost_around(const Event& launch) const {
    return climb(last_before(launch), launch);
  }

 private:
  [[nodiscard]] size_t on_track(size_t i, TrackId track) const {
    return i != kNone && spans_[i].track == track ? i : kNone;
  }
  // From span `i`, which starts no later than `inner`, up to the first that is still open then.
  [[nodiscard]] size_t climb(size_t i, const Event& inner) const;

  std::vector<Event> spans_;
  std::vector<size_t> parents_;
};

}  // namespace lockstep::timeline
