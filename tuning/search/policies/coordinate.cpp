#include <algorithm>

#include "tuning/search/policies/policies.h"

namespace lockstep::search {

// Keeps to the key that last brought a gain until it has no move left, and then takes the next. At a local
// optimum it goes on from the next best trial, and with no move anywhere, from a random place.
Config descend(const Situation& situation, const Candidates& candidates) {
  const std::vector<const Observation*> successes = ranked_successes(situation);
  const size_t keys = situation.space.parameters.size();
  for (auto from = successes.begin(); from != successes.end(); ++from) {
    const Config& config = (*from)->config;
    const auto beaten = std::find_if(from, successes.end(), [&](const auto* other) { return other < *from; });
    const size_t gainful =
        beaten == successes.end() ? 0 : std::ranges::mismatch(config, (*beaten)->config).in1 - config.begin();
    for (size_t i = 0; i < keys; ++i) {
      const std::vector<Config> moves = candidates.moves(config, (gainful + i) % keys);
      if (!moves.empty()) return moves.front();
    }
  }
  return candidates.draw(1).front();
}

}  // namespace lockstep::search
