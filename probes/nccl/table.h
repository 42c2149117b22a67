#pragma once

#include "probes/tuner/report.h"

namespace lockstep::probes::nccl {

// What a tuning.json has chosen for such calls, in any group of their shape. It is the default if the table
// has no choice that `space` allows. Throws, naming the file, if that is no such table.
tuner::Setting setting_in_table(const std::string& path, const tuner::CallClass& calls,
                                const tuner::Space& space);

}  // namespace lockstep::probes::nccl
