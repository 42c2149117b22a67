#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "probes/tuner/space.h"

namespace lockstep::probes::tuner {

// Its descent begins at `values[start]`.
inline Knob numeric_knob(const char* name, std::span<const int> values, size_t start) {
  Knob knob{.name = name, .is_numeric = true, .start = static_cast<uint8_t>(start)};
  for (const int value : values) knob.values.push_back(std::to_string(value));
  return knob;
}

}  // namespace lockstep::probes::tuner
