#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

#include "stages/diagnose/survey.h"

namespace lockstep::diagnose {

// Says that a fault began in `step` of `rank`: adds `began` to the evidence, and returns the words for a
// summary, such as ", since step 40 (capture 3 of 4, 2026-03-01 14:02:11 UTC)".
std::string note_onset(const RankProfile& rank, const StepRow& step, const Survey& survey,
                       nlohmann::ordered_json& evidence);

}  // namespace lockstep::diagnose
