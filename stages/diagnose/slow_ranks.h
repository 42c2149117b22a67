#pragma once

#include <span>
#include <vector>

#include "stages/diagnose/symptoms.h"

namespace lockstep::diagnose {

// Puts symptoms into words. Ranks that share a host and an ailment make one finding, and so do all that are
// overloaded, since no host is at fault for that.
std::vector<Finding> report_symptoms(std::span<const Symptom> symptoms, const Survey& survey,
                                     const Roster& roster);

}  // namespace lockstep::diagnose
