#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dashboards/showing.h"
#include "dashboards/window.h"

namespace lockstep::dashboards {

// The window through which `text` shows these results. It is the default, which moves with the newest
// capture, wherever that shows the same runs or there is no text.
Window window_shown_in(std::string_view text, const Showing& showing);

// A sentence for each series in which `text` differs from what render_prometheus() makes of the results. It
// is taken at its word for what only the job knew: its Health, and how many runs were too old for its
// --since.
std::vector<std::string> check_prometheus(std::string_view text, const Showing& showing);

}  // namespace lockstep::dashboards
