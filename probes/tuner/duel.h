#pragma once

#include <optional>
#include <span>
#include <vector>

#include "probes/tuner/space.h"

// Two settings are only ever compared on calls that take turns, since a real job's transfer times drift by
// more than the settings differ.
namespace lockstep::probes::tuner {

// One call, from its last member's arrival to its last member's end.
struct Timing {
  int64_t bytes = 0;
  double seconds = 0;
};

enum class Care : uint8_t {
  kRough,  // looks only for large gains, in few calls
  kFine,
  // Decides whether the default is left. It asks for most, and uses no call that chose its challenger, whose
  // luck would otherwise count twice.
  kFinal,
};

struct Pairing {
  Setting holder;
  Setting challenger;
  Care care = Care::kRough;

  auto operator<=>(const Pairing&) const = default;
};

struct Outcome {
  bool challenger_wins = false;
  double log_ratio = 0;  // of the challenger's time to the holder's
  double noise = 0;      // its standard error
  double holder_seconds = 0;
};

// Gathers calls until the difference exceeds the noise, or cannot be worth having.
class Duel {
 public:
  explicit Duel(const Pairing& pairing) : pairing_(pairing) {}

  [[nodiscard]] const Pairing& pairing() const { return pairing_; }
  // How many calls of each it would like next.
  [[nodiscard]] uint32_t pairs_wanted() const;
  void add(std::span<const Timing> holder, std::span<const Timing> challenger);
  [[nodiscard]] std::optional<Outcome> outcome() const;

 private:
  Pairing pairing_;
  std::vector<double> log_ratios_;
  std::vector<double> holder_seconds_;
};

// Of at least one value.
double median(std::vector<double> values);

}  // namespace lockstep::probes::tuner
