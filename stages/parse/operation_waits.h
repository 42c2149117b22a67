#pragma once

#include <span>

#include "stages/parse/operation_calls.h"

namespace lockstep::parse {

// A timeline starts each call when its last member is ready, whereas the later stages expect the waiting
// inside the call. So every member but the last is moved back to the end of its previous operation.
//
// Takes the operations of one step, in order of start and with their meetings found.
void restore_waits(std::span<Operation> step);

}  // namespace lockstep::parse
