#pragma once

#include <string_view>
#include <vector>

#include "whatif/network/network.h"

namespace lockstep::whatif {

// The out-of-place times of every table that nccl-tests or rccl-tests printed in a log. Old versions do not
// name the operation, so the command that ran them may, or else the `file_name`, or the rows' own figures.
std::vector<Observation> read_nccl_tests(std::string_view text, std::string_view file_name);

}  // namespace lockstep::whatif
