#pragma once

#include <vector>

#include "stages/diagnose/survey.h"

namespace lockstep::diagnose {

// Finds the pipeline stages that compute longer than the others in every replica. The first and last may do
// so by a wider margin, since they also hold the embedding and the loss. The `slow` ranks are left out.
std::vector<Finding> find_heavy_stages(const Survey& survey, const RankSet& slow, const Roster& roster);

}  // namespace lockstep::diagnose
