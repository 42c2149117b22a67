#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dashboards/showing.h"

namespace lockstep::dashboards {

// A sentence for each series in which `text` differs from what render_prometheus() makes of the results. It
// is taken at its word for what only the job knew: its Health, and how many runs were too old for its
// --since.
std::vector<std::string> check_prometheus(std::string_view text, const Showing& showing);

}  // namespace lockstep::dashboards
