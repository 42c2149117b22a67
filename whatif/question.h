#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/trace.h"
#include "whatif/study.h"

// What `lockstep whatif` is asked, in its user's words. Everything throws UsageError.
namespace lockstep::whatif {

struct Question {
  std::map<Knob, std::string> knobs;  // "2x", "400Gb/s", "5us"; empty text for one that is not turned
  std::optional<int32_t> node_size;
  std::string algorithm;
  std::vector<std::string> kernel_speeds;  // "*gemm*=2x"
  std::string mended;                      // "3,8-11"
  bool without_stragglers = false;
  bool is_balanced = false;
  std::optional<std::vector<std::string>>
      sweeps;  // "compute-speed", "scale-out-bandwidth=2x,800Gb/s"; none for the usual
};

// "scale-up-bandwidth"
std::string_view option_of(Knob knob);

// What the words refer to.
struct Context {
  const Study& study;
  const Workload& card;
  const std::map<NameHash, Name>& names;
  RankSet stragglers;
};

struct Variant {
  Knob knob = Knob::kComputeSpeed;
  double factor = 1;
};

struct Interpretation {
  Scenario scenario;
  std::vector<Variant> sweep;         // each on top of the scenario
  std::vector<std::string> changes;   // as phrases
  std::vector<std::string> warnings;  // of changes that can have no effect
};

Interpretation interpret(const Question& question, const Context& context);

}  // namespace lockstep::whatif
