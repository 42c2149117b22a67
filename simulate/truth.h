#pragma once

#include <string>

#include "simulate/faults.h"

namespace lockstep::simulate {

// One line of JSON that says what was done to the run. `sites` has an entry for each fault.
std::string truth_line(const std::string& run, const Layout& layout,
                       const std::vector<std::vector<Site>>& sites);

// Whether a line could have come from truth_line.
bool is_truth_line(const std::string& line);

}  // namespace lockstep::simulate
