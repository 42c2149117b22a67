#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "core/trace.h"
#include "whatif/study.h"

namespace lockstep::whatif::chakra {

using FileWriter = std::function<void(const std::string& name, std::string_view content)>;

// One of the study's steps as a trace for each rank, with the other files that ASTRA-sim's analytical backend
// takes. Returns warnings.
std::vector<std::string> export_step(const Study& study, const std::map<NameHash, Name>& names,
                                     int32_t world_size, const FileWriter& write);

}  // namespace lockstep::whatif::chakra
