#pragma once

#include <optional>

#include "core/card.h"
#include "tuning/search/space.h"

// The card that is true of one trial. In rising order of trust, it is made of the search's card, the trial's
// configuration, what the script's own card says differently, and the devices that were counted.
namespace lockstep::search {

// What a job has left to go by.
struct JobEvidence {
  Card script_card;
  std::optional<double> devices;
};

Card trial_card(const Card& input, const Config& config, const Space& space,
                const JobEvidence& evidence = {});

}  // namespace lockstep::search
