#pragma once

#include "stages/align/beats.h"

// The two searches for the shift between ranks that began to record at different times. Whole iterations all
// fit roughly, so one has to fit far better than the rest. Where none does, they find nothing.
namespace lockstep::align {

// In steps. Numbers are trusted unless another shift is clearly better.
std::optional<Shift> find_step_shift(const Channel& reference, const Channel& other);

// In time, for traces without steps. It pairs each beat with the nearest, so lost kernels do not disturb it.
std::optional<Shift> find_time_shift(const Channel& reference, const Channel& other);

}  // namespace lockstep::align
