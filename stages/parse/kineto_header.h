#pragma once

#include <string_view>

#include "core/trace.h"

namespace lockstep::parse {

// Takes what Lockstep uses from one top-level member of a Kineto trace. This is an allow-list: profilers and
// sites add job names, logs and whole environments here, and none of that goes any further.
void read_kineto_member(std::string_view key, std::string_view json, TraceInfo& info);

}  // namespace lockstep::parse
