#pragma once

#include "tuning/search/policies/candidates.h"

// The policies that learn. Each needs at least one open candidate.
namespace lockstep::search {

// Coordinate descent: moves one key at a time away from the best so far.
Config descend(const Situation& situation, const Candidates& candidates);

// Learns cost and failure, and takes the configuration with the most to gain at a small risk.
Config choose_by_model(const Situation& situation, const Candidates& candidates);

}  // namespace lockstep::search
