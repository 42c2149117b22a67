#pragma once

#include <set>

#include "tuning/collectives/findings.h"

namespace lockstep::tuning::collectives {

// A dynamic rules file of Open MPI 4.1, which makes a later run use the settled choices.
struct Rules {
  std::string text;  // empty if no default was beaten
  // A rule knows only sizes, so it also catches calls that the tuner would have treated with care.
  std::set<std::string> cautions;
};

Rules make_rules(const std::vector<Finding>& findings);

}  // namespace lockstep::tuning::collectives
