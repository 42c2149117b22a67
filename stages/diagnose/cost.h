#pragma once

#include "stages/diagnose/symptoms.h"

namespace lockstep::diagnose {

// The waiting that was traced back to it, but no more than if all others had waited for all of its delays.
// Where waits cannot be traced, it has at least lost its own time.
Nanos cost_of(const Symptom& symptom);

}  // namespace lockstep::diagnose
