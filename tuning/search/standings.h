#pragma once

#include "tuning/search/history.h"
#include "tuning/search/objective.h"

// What a history comes to.
namespace lockstep::search {

class Standings {
 public:
  Standings(const History& history, const Objective& objective);

  // The successes, the best first, and of equals the earlier.
  [[nodiscard]] const std::vector<const Json*>& ranking() const { return ranking_; }
  // How many trials have ended since the best one, or at all.
  [[nodiscard]] int64_t trials_without_gain() const;

  // Why the ranking may mislead.
  [[nodiscard]] std::vector<std::string> warnings() const;
  // best.json; null if no trial has succeeded.
  [[nodiscard]] Json best() const;
  // What dashboards::render_search_page() takes. `state` is search.json.
  [[nodiscard]] Json page(const Json& state) const;

 private:
  [[nodiscard]] bool is_close() const;

  const History& history_;
  const Objective& objective_;
  std::vector<const Json*> ranking_;
};

// "tp=2 compile_mode=eager"
std::string describe_config(const Json& config);
// "0.412 ± 0.003 s", or a failure and its reason.
std::string describe_result(const Json& record, const Objective& objective);

}  // namespace lockstep::search
