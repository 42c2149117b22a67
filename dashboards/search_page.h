#pragma once

#include <string>

#include "dashboards/json.h"

namespace lockstep::dashboards {

// A page that needs no other file, and lies beside a search's `site/`. `search` is:
//
//     {"name", "objective", "unit", "better": "lower" or "higher", "policy", "keys": [KEY...],
//      "stopped_by": text or null, "warnings": [text...], "best": a trial's number or null,
//      "trials": [{"trial", "config": {KEY: value}, "status", "score", "noise", "reason", "seconds",
//                  "runs": [the names of its repeats on the leaderboard], "logs": a path from the page}]}
std::string render_search_page(const Json& search);

}  // namespace lockstep::dashboards
