#include "tuning/search/standings.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <cmath>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "core/text.h"
#include "tuning/search/policy.h"

namespace lockstep::search {
namespace {

using Records = std::vector<const Json*>;

double number_in(const Json* record, const char* key) { return record->at(key).get<double>(); }
int64_t trial_of(const Json* record) { return record->at("trial").get<int64_t>(); }

// The trials that do the least and the most of something in a step.
struct Spread {
  int64_t least_trial = 0, most_trial = 0;
  double least = INFINITY, most = 0;

  Spread(const Records& records, const char* quantity) {
    for (const Json* record : records) {
      const Json& amount = record->at("work").at(quantity);
      if (!amount.is_number()) continue;
      if (amount < least) std::tie(least, least_trial) = std::pair(amount.get<double>(), trial_of(record));
      if (amount > most) std::tie(most, most_trial) = std::pair(amount.get<double>(), trial_of(record));
    }
  }
};

std::optional<std::string> uneven_by_cards(const Records& successes, const Objective& objective) {
  const bool is_rate = std::ranges::all_of(objective.terms, [](const Term& term) {
    return contains(term.metric, kTokenRate) || term.metric == "mfu";
  });
  for (const char* quantity : {"tokens", "sequences"}) {
    const Spread spread(successes, quantity);
    if (spread.most <= spread.least) continue;
    return fmt::format("trials differ in work per step: {:.0f} {} in trial {}, and {:.0f} in trial {}. {}",
                       spread.least, quantity, spread.least_trial, spread.most, spread.most_trial,
                       is_rate
                           ? "The objective allows for that, but another batch may train differently."
                           : "A step that does less is shorter without being better. Fix the global batch, "
                             "or maximize tokens_per_second.");
  }
  return std::nullopt;
}

std::optional<std::string> uneven_by_traces(const Records& successes) {
  // Recomputing activations repeats the forward pass, which sends half as much again for the same work.
  constexpr double kMostForSameWork = 1.75;
  std::map<std::string, Records> layouts;
  for (const Json* record : successes) layouts[record->at("work").at("layout")].push_back(record);
  for (const auto& [layout, records] : layouts) {
    const Spread spread(records, "activation_bytes");
    if (spread.most <= kMostForSameWork * spread.least) continue;
    return fmt::format(
        "trials seem to differ in work per step, though their cards do not: at {}, trial {} sends {:.1f} "
        "times the activations of trial {}. Fix the global batch, or have the script write a card with the "
        "true one.",
        layout, spread.most_trial, spread.most / spread.least, spread.least_trial);
  }
  return std::nullopt;
}

Json runs_of(const Json& record) {
  Json runs = Json::array();
  if (!record.at("score").is_number()) return runs;
  for (const Json& repeat : record.at("repeats")) runs.push_back(repeat.at("run"));
  return runs;
}

}  // namespace

Standings::Standings(const History& history, const Objective& objective)
    : history_(history), objective_(objective) {
  for (const Json& record : history.records()) {
    if (record.at("status") == name_of(Outcome::kSuccess)) ranking_.push_back(&record);
  }
  const double sign = objective.better == Better::kLower ? 1 : -1;
  std::ranges::stable_sort(ranking_, {},
                           [sign](const Json* record) { return sign * number_in(record, "score"); });
}

int64_t Standings::trials_without_gain() const {
  const std::vector<Json>& records = history_.records();
  return ranking_.empty() ? std::ssize(records) : &records.back() - ranking_.front();
}

// Within two standard errors of their difference.
bool Standings::is_close() const {
  if (ranking_.size() < 2) return false;
  const Json* best = ranking_[0];
  const Json* second = ranking_[1];
  if (!best->at("noise").is_number() || !second->at("noise").is_number()) return false;
  return std::abs(number_in(best, "score") - number_in(second, "score")) <=
         2 * std::hypot(number_in(best, "noise"), number_in(second, "noise"));
}

std::vector<std::string> Standings::warnings() const {
  std::vector<std::string> warnings;
  std::optional<std::string> uneven = uneven_by_cards(ranking_, objective_);
  if (!uneven) uneven = uneven_by_traces(ranking_);
  if (uneven) warnings.push_back(*uneven);
  if (is_close()) {
    warnings.push_back(
        fmt::format("the best, trial {} ({}), is within the noise of the runner-up, trial {} ({}). More "
                    "repeats may tell them apart.",
                    trial_of(ranking_[0]), describe_result(*ranking_[0], objective_), trial_of(ranking_[1]),
                    describe_result(*ranking_[1], objective_)));
  }
  return warnings;
}

Json Standings::best() const {
  if (ranking_.empty()) return {};
  Json best;
  for (const char* key : {"config", "score", "noise", "trial", "metrics", "objective"})
    best[key] = ranking_.front()->at(key);
  best["folder"] = ranking_.front()->at("repeats").at(0).at("folder");
  best["within_noise_of"] = is_close() ? ranking_[1]->at("trial") : Json();
  best["trials"] = history_.records().size();
  best["head"] = history_.head();
  return best;
}

Json Standings::page(const Json& state) const {
  Json trials = Json::array();
  for (const Json& record : history_.records()) {
    Json row;
    for (const char* key : {"trial", "config", "status", "score", "noise", "reason", "seconds"})
      row[key] = record.at(key);
    row["runs"] = runs_of(record);
    row["logs"] = record.at("repeats").back().at("logs");
    trials.push_back(std::move(row));
  }
  std::vector<std::string> doubts = objective_.doubts();
  append(doubts, warnings());
  Json keys = Json::array();
  for (const auto& [key, choices] : state.at("choices").items()) keys.push_back(key);
  return {{"name", state.at("name")},
          {"objective", objective_.in_words()},
          {"unit", objective_.unit()},
          {"better", name_of(objective_.better)},
          {"policy", state.at("policy")},
          {"keys", keys},
          {"stopped_by", state.at("stopped_by")},
          {"warnings", doubts},
          {"best", ranking_.empty() ? Json() : ranking_.front()->at("trial")},
          {"trials", trials}};
}

std::string describe_config(const Json& config) {
  std::vector<std::string> settings;
  for (const auto& [key, value] : config.items())
    settings.push_back(
        fmt::format("{}={}", key, value.is_string() ? value.get<std::string>() : json_line(value)));
  return fmt::to_string(fmt::join(settings, " "));
}

std::string describe_result(const Json& record, const Objective& objective) {
  if (!record.at("score").is_number())
    return fmt::format("{}: {}", record.at("status").get<std::string>(),
                       record.at("reason").get<std::string>());
  std::string text = fmt::format("{:.6g}", number_in(&record, "score"));
  if (record.at("noise").is_number()) text += fmt::format(" ± {:.2g}", number_in(&record, "noise"));
  return objective.unit().empty() ? text : fmt::format("{} {}", text, objective.unit());
}

}  // namespace lockstep::search
