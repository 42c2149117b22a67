#include "probes/tuner/descent.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace lockstep::probes::tuner {
namespace {

// A combination that starts behind may end ahead once its numeric knobs are set.
constexpr size_t kRoughDescents = 8;
constexpr size_t kFineDescents = 2;
constexpr double kBehindAtFirst = 2.5;  // times the leader's time, at most
constexpr double kBehindLater = 1.12;

// A setting, and the logarithm of its time over the default's.
struct Standing {
  Setting setting;
  double log_ratio = 0;
};

class Search {
 public:
  Search(const Space& space, const Outcomes& outcomes, bool must_conclude)
      : space_(space), outcomes_(outcomes), must_conclude_(must_conclude) {
    for (size_t knob = 0; knob < space.knobs.size(); ++knob) {
      if (space.knobs[knob].is_numeric) numeric_.push_back(knob);
    }
  }

  Progress run() && {
    std::vector<Standing> field = leaders(survey(), kRoughDescents, kBehindAtFirst);
    for (Standing& standing : field) standing = descend(standing);
    care_ = Care::kFine;
    field = leaders(measured_anew(std::move(field)), kFineDescents, kBehindLater);
    Standing best;
    for (const Standing& start : field) {
      const Standing reached = descend(start);
      if (best.setting.is_default || (reached.setting != best.setting && beats(reached, best)))
        best = reached;
    }
    if (next_ || best.setting.is_default) return {.next = next_};

    const Pairing final{.challenger = best.setting, .care = Care::kFinal};
    const auto outcome = outcomes_.find(final);
    if (outcome == outcomes_.end()) return {.next = final};
    return {.best = outcome->second.challenger_wins ? best.setting : Setting(), .final = outcome->second};
  }

 private:
  // Null while it is undecided. The first such is the next to be held, and what follows it means nothing.
  const Outcome* duel(const Setting& holder, const Setting& challenger) {
    const auto found = outcomes_.find({holder, challenger, care_});
    if (found != outcomes_.end()) return &found->second;
    if (!next_ && !must_conclude_) next_ = {holder, challenger, care_};
    return nullptr;
  }

  bool beats(const Standing& challenger, const Standing& holder) {
    const Outcome* outcome = duel(holder.setting, challenger.setting);
    return outcome == nullptr ? challenger.log_ratio < holder.log_ratio : outcome->log_ratio < 0;
  }

  // Each available combination of the categorical knobs, with the numeric ones as in `model`.
  [[nodiscard]] std::vector<Setting> combinations(const Setting& model) const {
    std::vector<Setting> settings{model};
    for (size_t knob = 0; knob < space_.knobs.size(); ++knob) {
      if (space_.knobs[knob].is_numeric) continue;
      for (Setting setting : std::exchange(settings, {})) {
        for (size_t place = 0; place < space_.knobs[knob].values.size(); ++place) {
          setting.places[knob] = static_cast<uint8_t>(place);
          settings.push_back(setting);
        }
      }
    }
    std::erase_if(settings, std::not_fn(space_.is_available));
    return settings;
  }

  std::vector<Standing> survey() {
    Setting start{.is_default = false};
    for (const size_t knob : numeric_) start.places[knob] = space_.knobs[knob].start;
    std::vector<Standing> standings;
    for (const Setting& setting : combinations(start)) {
      if (const Outcome* outcome = duel({}, setting)) standings.push_back({setting, outcome->log_ratio});
    }
    return standings;
  }

  static std::vector<Standing> leaders(std::vector<Standing> standings, size_t most, double behind) {
    std::ranges::stable_sort(standings, {}, &Standing::log_ratio);
    standings.resize(std::min(standings.size(), most));
    while (!standings.empty() && standings.back().log_ratio > standings.front().log_ratio + std::log(behind))
      standings.pop_back();
    return standings;
  }

  // A descent adds up the errors of its duels, and only the lucky ones.
  std::vector<Standing> measured_anew(std::vector<Standing> standings) {
    std::ranges::stable_sort(standings, {}, &Standing::log_ratio);
    for (size_t i = 1; i < standings.size(); ++i) {
      if (const Outcome* outcome = duel(standings[0].setting, standings[i].setting))
        standings[i].log_ratio = standings[0].log_ratio + outcome->log_ratio;
    }
    return standings;
  }

  // Along one knob at a time, in long strides first. Then along two at once, which follows a valley.
  Standing descend(Standing at) {
    visited_ = {at.setting};
    for (bool has_moved = true; has_moved;) {
      has_moved = false;
      for (const size_t knob : numeric_) has_moved = walk(at, knob) || has_moved;
      has_moved = cross(at, 4) || has_moved;
      has_moved = has_moved || (care_ == Care::kFine && (cross(at, 12) || switch_category(at)));
    }
    return at;
  }

  bool walk(Standing& at, size_t knob) {
    const Setting before = at.setting;
    const int shortest = care_ == Care::kRough ? stride_of(knob, 12) : 1;
    // Halved upwards, so that a stride of 2 is not passed over. It gets off a plateau, such as a library's
    // cap makes.
    for (int stride = stride_of(knob, 4); stride >= shortest; stride = stride == 1 ? 0 : (stride + 1) / 2) {
      for (const int step : {stride, -stride}) {
        while (move_to(at, moved(at.setting, knob, step))) {
        }
      }
    }
    return at.setting != before;
  }

  bool cross(Standing& at, int parts) {
    const Setting before = at.setting;
    for (const size_t up : numeric_) {
      for (const size_t down : numeric_) {
        while (up != down && move_to(at, moved(moved(at.setting, up, stride_of(up, parts)), down,
                                               -stride_of(down, parts)))) {
        }
      }
    }
    return at.setting != before;
  }

  bool switch_category(Standing& at) {
    return std::ranges::any_of(combinations(at.setting),
                               [&](const Setting& other) { return move_to(at, other); });
  }

  [[nodiscard]] int stride_of(size_t knob, int parts) const {
    return std::max(1, static_cast<int>(space_.knobs[knob].values.size()) / parts);
  }

  [[nodiscard]] Setting moved(Setting setting, size_t knob, int step) const {
    const int last = static_cast<int>(space_.knobs[knob].values.size()) - 1;
    setting.places[knob] = static_cast<uint8_t>(std::clamp(setting.places[knob] + step, 0, last));
    return setting;
  }

  bool move_to(Standing& at, const Setting& setting) {
    if (!space_.is_available(setting) || !visited_.insert(setting).second) return false;
    const Outcome* outcome = duel(at.setting, setting);
    if (outcome == nullptr || !outcome->challenger_wins) return false;
    at = {setting, at.log_ratio + outcome->log_ratio};
    return true;
  }

  const Space& space_;
  const Outcomes& outcomes_;
  bool must_conclude_;
  Care care_ = Care::kRough;
  std::vector<size_t> numeric_;
  std::set<Setting> visited_;  // in this descent
  std::optional<Pairing> next_;
};

}  // namespace

Progress search(const Space& space, const Outcomes& outcomes, bool must_conclude) {
  return Search(space, outcomes, must_conclude).run();
}

}  // namespace lockstep::probes::tuner
