#pragma once

#include <vector>

#include "stages/timeline/launches.h"
#include "stages/timeline/timeline.h"
#include "whatif/program.h"

namespace lockstep::whatif {

// Makes programs from one capture of a rank with a device. The arguments have to outlive it.
//
// Traces give each stream's order and each kernel's launch, but not which events a stream or the host waited
// for. Those are inferred from times, and never from names, which may be pseudonyms:
//  - a call waits for the last kernel that was launched before it;
//  - the next kernel waits for the call, unless it started before that ended;
//  - whatever started late waits for what had just ended on another stream;
//  - a long runtime call that returned just after a kernel ended has waited for it, as has a host that was
//    silent until then.
class DeviceCapture {
 public:
  DeviceCapture(const Trace& trace, const timeline::Timeline& timeline);

  // Of what was launched from the step's start `until` then. Steps have to be asked for in order.
  [[nodiscard]] Program program_of(const timeline::Step& step, Nanos until);

 private:
  struct Work {
    Nanos issued{};
    const Event* event = nullptr;
    const Event* launch = nullptr;
  };

  const Trace& trace_;
  const timeline::Timeline& timeline_;
  std::vector<Work> work_;                    // in order of issue
  std::vector<const Event*> long_calls_;      // of the runtime, in order
  std::vector<const timeline::Call*> calls_;  // in order of span
  std::vector<NameHash> names_;
  size_t done_ = 0;          // how much of `work_` belongs to earlier steps
  std::vector<Nanos> ends_;  // of that, by track
};

}  // namespace lockstep::whatif
