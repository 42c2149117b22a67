#include "stages/align/shifts.h"

#include <algorithm>
#include <cmath>

#include "core/algorithms.h"
#include "core/statistics.h"

namespace lockstep::align {
namespace {

constexpr double kCertain = 1e15;
constexpr size_t kLeastGaps = 3;
// Nearly all jobs number their steps alike on all ranks.
constexpr double kOddsOfSameNumbers = 300;
// Among all the pairs of ranks that are compared, some noisy one fits a wrong shift by chance.
constexpr double kDoubtOfLooseFit = 1000;
// How many times better than its rival an offset has to fit.
constexpr double kClearly = 2;
// No fit counts as better than this.
constexpr double kNoiseFloorNs = 2000;

double how_much_better(double misfit_ns, double rival_ns) {
  return (rival_ns + kNoiseFloorNs) / (misfit_ns + kNoiseFloorNs);
}

double typical_gap_ns(const Channel& channel) {
  const Beat& first = channel.beats.front();
  const Beat& last = channel.beats.back();
  return as_double(last.end - first.end) / std::max(1, last.number - first.number);
}

// Clocks are mostly right. But one that is off comes within half a step of some shift for sure, so only a
// close agreement says much.
double odds_from_clocks(const Agreement& agreement, double step_ns) {
  if (agreement.gaps == 0 || 2 * std::abs(agreement.offset_ns) > step_ns) return 1;
  return 20 * std::abs(agreement.offset_ns) < step_ns ? 1000 : 10;
}

// Beats in order of time.
class Ends {
 public:
  explicit Ends(const Channel& channel)
      : ends_(project(channel.beats, [](const Beat& beat) { return as_double(beat.end); })) {
    std::ranges::sort(ends_);
  }

  [[nodiscard]] std::span<const double> all() const { return ends_; }

  // From `time` to the nearest; nothing if that lies outside them.
  [[nodiscard]] std::optional<double> distance_from(double time) const {
    const auto after = std::ranges::lower_bound(ends_, time);
    if (after == ends_.begin() || after == ends_.end()) return std::nullopt;
    return *after - time < time - after[-1] ? *after - time : after[-1] - time;
  }

 private:
  std::vector<double> ends_;
};

constexpr size_t kProbeLength = 256;
constexpr size_t kProbeSamples = 32;
constexpr size_t kLeastSamples = 6;

struct Candidate {
  double misfit_ns = HUGE_VAL;
  double offset_ns = 0;
};

// How well the first beats of `later` fall on those of `earlier` once `offset_ns` is added to them.
Candidate try_offset(const Ends& earlier, const Ends& later, double offset_ns) {
  const std::span probe = later.all().first(std::min(later.all().size(), kProbeLength));
  std::vector<double> distances;
  for (size_t i = 0; i < probe.size(); i += 1 + (probe.size() / kProbeSamples)) {
    if (const auto distance = earlier.distance_from(probe[i] + offset_ns)) distances.push_back(*distance);
  }
  if (distances.size() < std::max(kLeastSamples, std::min(probe.size(), kProbeSamples) / 3)) return {};
  const double centre = median(distances);
  for (double& distance : distances) distance = std::abs(distance - centre);
  return {quantile(std::move(distances), 0.8), offset_ns + centre};
}

// Tries each beat of `earlier` as the one that `later` opens with. Three openings allow for lost kernels.
void try_openings(const Ends& earlier, const Ends& later, double sign, std::vector<Candidate>& candidates) {
  for (const double opening : later.all().first(std::min<size_t>(3, later.all().size()))) {
    for (const double end : earlier.all()) {
      const Candidate candidate = try_offset(earlier, later, end - opening);
      if (candidate.misfit_ns != HUGE_VAL)
        candidates.push_back({candidate.misfit_ns, sign * candidate.offset_ns});
    }
  }
}

// Follows the offset from beat to beat, to see how it drifts.
ClockLine follow(const Ends& reference, const Ends& other, double offset_ns, double tolerance_ns) {
  constexpr double kGain = 0.25;
  std::vector<Sighting> sightings;
  for (const double end : other.all()) {
    const std::optional<double> distance = reference.distance_from(end + offset_ns);
    if (!distance || std::abs(*distance) > tolerance_ns) continue;
    const Nanos ours = round_nanos(end);
    const Nanos theirs = round_nanos(end + offset_ns + *distance);
    sightings.push_back({{ours, ours}, {theirs, theirs}});
    offset_ns += kGain * *distance;
  }
  return sightings.empty() ? ClockLine{offset_ns} : fit_pair(std::move(sightings)).line;
}

}  // namespace

std::optional<Shift> find_step_shift(const Channel& reference, const Channel& other) {
  if (const auto same = common_beat(reference, other)) {
    return Shift{{static_cast<double>(same->first.number - same->second.number)}, kCertain};
  }
  const Agreement numbered = agreement_at(reference, other, 0);
  if (numbered.gaps >= kLeastGaps && numbered.misfit_ns <= as_double(kEndResolution))
    return Shift{.strength = kCertain / 2};

  // Whichever rank began later, its first step is one of the other's.
  std::vector<int32_t> shifts;
  shifts.reserve(reference.beats.size() + other.beats.size());
  for (const Beat& beat : reference.beats) shifts.push_back(beat.number - other.beats.front().number);
  for (const Beat& beat : other.beats) shifts.push_back(reference.beats.front().number - beat.number);
  sort_unique(shifts);
  std::vector<std::pair<Agreement, int32_t>> fits;
  for (const int32_t shift : shifts) {
    const Agreement agreement = agreement_at(reference, other, shift);
    if (agreement.gaps >= kLeastGaps) fits.emplace_back(agreement, shift);
  }
  if (fits.size() < 2) return std::nullopt;
  std::ranges::stable_sort(fits, {}, [](const auto& fit) { return fit.first.misfit_ns; });

  const auto& [best, shift] = fits.front();
  // Each gap that fits this much better than at the next best shift is one more coincidence.
  const double luck = std::pow(how_much_better(best.misfit_ns, fits[1].first.misfit_ns), best.gaps_within);
  const bool is_loose = other.on_host || best.misfit_ns > 2 * as_double(kTimestampJitter);
  const double odds =
      luck * odds_from_clocks(best, typical_gap_ns(other)) / (is_loose ? kDoubtOfLooseFit : 1);
  const double odds_of_none = kOddsOfSameNumbers * odds_from_clocks(numbered, typical_gap_ns(other));
  if (shift == 0) return Shift{.strength = std::min(kCertain / 4, luck * odds_of_none)};
  if (odds > odds_of_none) return Shift{{static_cast<double>(shift)}, std::min(kCertain / 4, odds)};
  return Shift{.strength = odds_of_none / luck};
}

std::optional<Shift> find_time_shift(const Channel& reference, const Channel& other) {
  const Ends theirs(reference);
  const Ends ours(other);
  const double tolerance_ns = typical_gap_ns(other) / 4;
  const auto found = [&](double offset_ns, double strength) {
    return Shift{follow(theirs, ours, offset_ns, tolerance_ns), strength};
  };
  if (const auto same = common_beat(reference, other))
    return found(as_double(same->first.end - same->second.end), kCertain);

  // Ranks on one host need no search.
  const bool ours_is_later = ours.all().front() >= theirs.all().front();
  const Candidate unshifted = ours_is_later ? try_offset(theirs, ours, 0) : try_offset(ours, theirs, 0);
  if (std::max(unshifted.misfit_ns, std::abs(unshifted.offset_ns)) <=
      std::min(tolerance_ns / 4, as_double(kEndResolution)))
    return found(0, kCertain / 2);

  std::vector<Candidate> candidates;
  try_openings(theirs, ours, 1, candidates);
  try_openings(ours, theirs, -1, candidates);
  if (candidates.empty()) return std::nullopt;
  const Candidate best = std::ranges::min(candidates, {}, &Candidate::misfit_ns);
  std::erase_if(candidates, [&](const Candidate& candidate) {
    return std::abs(candidate.offset_ns - best.offset_ns) < tolerance_ns;
  });
  const double lead =
      candidates.empty() ? 0
                         : how_much_better(best.misfit_ns,
                                           std::ranges::min(candidates, {}, &Candidate::misfit_ns).misfit_ns);
  const double needed = std::abs(best.offset_ns) < tolerance_ns ? 1 : kClearly;
  return lead > needed ? std::optional(found(best.offset_ns, lead)) : std::nullopt;
}

}  // namespace lockstep::align
