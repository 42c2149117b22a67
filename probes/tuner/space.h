#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

// What a communication library lets us choose for one class of calls.
namespace lockstep::probes::tuner {

constexpr size_t kMostKnobs = 7;

// Plain bytes, so that it can be sent to other ranks.
struct Setting {
  bool is_default = true;                    // the library chooses, and `places` are all 0
  std::array<uint8_t, kMostKnobs> places{};  // of each knob's value

  auto operator<=>(const Setting&) const = default;
};

struct Knob {
  std::string name;
  std::vector<std::string> values;  // at most 255
  // If so, its values are in order, and time has about one minimum along them.
  bool is_numeric = false;
  uint8_t start = 0;  // of a numeric one: where its descent begins
};

struct Space {
  std::vector<Knob> knobs;
  // Also the place to rule out twins, such as all but one segment size of an algorithm that has no segments.
  // It must give the same answers for as long as the tuner lives.
  std::function<bool(const Setting&)> is_available = [](const Setting& /*setting*/) { return true; };
};

}  // namespace lockstep::probes::tuner
