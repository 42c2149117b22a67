#pragma once

#include <map>

#include "probes/tuner/duel.h"

// The search for the best setting: every combination of the categorical knobs meets the default, the most
// promising descend roughly along the numeric ones, the best two of those descend with care, and the winner
// has to beat the default once more.
//
// It is a pure function of the duels that have been decided, and is run again from its start after each. So
// it reads from top to bottom, though the calls that feed it belong to the job.
namespace lockstep::probes::tuner {

using Outcomes = std::map<Pairing, Outcome>;

struct Progress {
  std::optional<Pairing> next;  // nothing once the search is over
  Setting best;                 // the default, unless another has won the final
  std::optional<Outcome> final;
};

// With `must_conclude`, it asks for no more duels but the final.
Progress search(const Space& space, const Outcomes& outcomes, bool must_conclude);

}  // namespace lockstep::probes::tuner
