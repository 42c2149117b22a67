#pragma once

#include <filesystem>

#include "core/units.h"

namespace lockstep::live {

struct CollectorSettings {
  std::filesystem::path folder;
  Nanos hang_after = 30s;
  // In place of `hang_after`, for a rank that may be starting up or writing a checkpoint.
  Nanos grace = 300s;
  int64_t kept_bytes = int64_t{64} << 20;  // of each rank's latest calls, on disk
  // Off where the job's clock is not the machine's, so that verdicts do not depend on the machine's speed.
  bool rests_after_looks = true;
};

}  // namespace lockstep::live
