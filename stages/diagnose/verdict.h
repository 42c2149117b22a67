#pragma once

#include <span>
#include <string>

#include "stages/diagnose/peers.h"

namespace lockstep::diagnose {

// Why the absence of findings does not prove a run healthy; empty if it does.
std::string missing_evidence(const Roster& roster, const Coverage& coverage, const Survey& survey,
                             std::span<const Comparison> comparisons);

}  // namespace lockstep::diagnose
