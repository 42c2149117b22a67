#pragma once

#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "stages/diagnose/peers.h"

// The rules that say what is wrong with a rank's own work.
//
// Someone is always last. A rank is slow only if its work exceeds its peers' by a good margin (size), it does
// so in most steps, from some step on, or in repeated pauses (persistence), and time was lost by it (cost).
namespace lockstep::diagnose {

// These are also the classes of the learned model.
enum class Ailment : uint8_t { kNone, kCompute, kData, kHost, kPause, kOverload };
constexpr auto spellings(Ailment) { return spelled("none", "compute", "data", "host", "pause", "overload"); }

struct Symptom {
  const Comparison* comparison;
  Ailment ailment = Ailment::kNone;
  std::vector<StepComparison> affected;  // empty if only the speed of its kernels shows it
  bool began_later = false;              // the steps before the first affected were in order
  double confidence = 0;
  Nanos cost{};
};

// The ranks that make one finding: those of a host that have one ailment, or all that are overloaded. The
// rank is given only if its host is unknown.
using Circle = std::tuple<std::string_view, TraceRank, Ailment>;
Circle circle_of(const Symptom& symptom);

std::vector<Symptom> examine(std::span<const Comparison> comparisons, const Survey& survey);

// For an ailment that the learned model has found: the steps that show it best, and its cost.
Symptom substantiate(const Comparison& rank, Ailment ailment);

}  // namespace lockstep::diagnose
