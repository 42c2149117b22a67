// docs/search-policies.md describes what an agent is asked, and what it may answer.
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/algorithms.h"
#include "core/file.h"
#include "core/json_text.h"
#include "core/text.h"
#include "dashboards/json.h"
#include "tuning/search/policies/candidates.h"
#include "tuning/search/policies/command.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;
using dashboards::Json;
using dashboards::or_null;

constexpr int kAttempts = 4;
constexpr size_t kLongestQuote = 2000;

Json describe(const Parameter& parameter) {
  return {{"key", parameter.key}, {"description", parameter.description}, {"choices", choices_of(parameter)}};
}

Json describe(const Observation& trial, const Space& space) {
  const Json findings = Json::parse(trial.findings, nullptr, false);
  return {{"config", json_of(trial.config, space)},
          {"status", name_of(trial.outcome)},
          {"score", or_null(trial.score)},
          {"noise", or_null(trial.noise)},
          {"reason", trial.reason},
          {"breakdown", trial.breakdown ? json_of(*trial.breakdown) : Json()},
          {"findings", findings.is_array() ? findings : Json::array()}};
}

Json describe(const Situation& situation) {
  const Space& space = situation.space;
  return {{"version", 1},
          {"objective", {{"description", situation.objective}, {"better", name_of(situation.better)}}},
          {"space", project(space.parameters, [](const Parameter& one) { return describe(one); })},
          {"constraints", project(space.constraints, &Constraint::text)},
          {"history", project(situation.tried, [&](const Observation& one) { return describe(one, space); })},
          {"running", project(situation.running, [&](const Config& one) { return json_of(one, space); })},
          {"trials_left", situation.trials_left},
          {"seed", situation.seed},
          {"rejected", Json::array()}};
}

Json parse_answer(const std::string& answer) {
  constexpr int kDeepest = 32;
  const auto is_shallow = [](int depth, Json::parse_event_t, Json&) { return depth <= kDeepest; };
  Json json = Json::parse(answer, is_shallow, false);
  if (!json.is_object())
    throw Error(
        R"(the answer is not one JSON object. Print {"config": {...}} or {"stop": true}, and no more.)");
  return json;
}

// Nothing if the agent says to stop. Throws Error with the reason to give back to it.
std::optional<Config> proposal_in(const std::string& answer, const Situation& situation) {
  const Space& space = situation.space;
  const Json json = parse_answer(answer);
  const bool is_wrapped = json.contains("config") && json["config"].is_object();
  const bool is_bare =
      std::ranges::all_of(space.parameters, [&](auto& one) { return json.contains(one.key); });
  if (!is_wrapped && !is_bare && json.value("stop", Json()) == true) return std::nullopt;

  Config config = config_from(is_wrapped ? json["config"] : json, space);
  if (const auto objection = space.objection_to(config))
    throw Error(fmt::format("it breaks the constraint `{}`. Propose one that meets it.", *objection));
  if (std::ranges::count(situation.tried, config, &Observation::config) > 0)
    throw Error("it has been tried. Propose one that is not in `history`.");
  if (std::ranges::count(situation.running, config) > 0)
    throw Error("it is running. Propose one that is not in `running`.");
  return config;
}

bool is_exhausted(const Situation& situation) {
  try {
    return !Candidates(situation).first_open();
  } catch (const Error&) {
    return false;  // too large for us to tell, and the agent may know better
  }
}

class Agent final : public Policy {
 public:
  explicit Agent(AgentSettings settings) : settings_(std::move(settings)) {}

  std::optional<Config> propose(const Situation& situation) override {
    if (is_exhausted(situation)) return std::nullopt;
    Json question = describe(situation);
    for (int attempt = 1;; ++attempt) {
      const fs::path log = new_log();
      const std::string answer = run_agent(settings_, log, json_document(question));
      try {
        return proposal_in(answer, situation);
      } catch (const Error& objection) {
        write_file(log / "rejected.txt", fmt::format("{}\n", objection.what()));
        if (attempt == kAttempts)
          throw Error(fmt::format("the agent gave {} unusable answers in a row; see {}. Of the last: {}",
                                  kAttempts, log.string(), printable(objection.what())));
        question["rejected"].push_back(
            {{"answer", answer.substr(0, kLongestQuote)}, {"reason", objection.what()}});
      }
    }
  }

 private:
  // Numbered on from those of a search that was interrupted.
  fs::path new_log() {
    while (true) {
      fs::path log = settings_.logs / fmt::format("{:04}", ++calls_);
      if (fs::create_directories(log)) return log;
    }
  }

  AgentSettings settings_;
  int64_t calls_ = 0;
};

}  // namespace

std::unique_ptr<Policy> make_agent_policy(AgentSettings settings) {
  return std::make_unique<Agent>(std::move(settings));
}

}  // namespace lockstep::search
