#pragma once

#include "core/features.h"
#include "stages/diagnose/peers.h"

namespace lockstep::diagnose {

// Nothing for a rank that has too little in common with any other.
std::optional<RankFeatures> features_of(const Comparison& rank, const Survey& survey);

}  // namespace lockstep::diagnose
