#pragma once

#include <filesystem>
#include <memory>
#include <span>

#include "core/results.h"
#include "tuning/search/breakdown.h"
#include "tuning/search/space.h"

// How the next configuration is chosen. A policy keeps nothing between proposals that the situation does not
// say, so a search that resumes goes on as it would have.
namespace lockstep::search {

enum class Outcome : uint8_t { kSuccess, kOutOfMemory, kCrash, kTimeout, kMissingMetric };
constexpr auto spellings(Outcome) {
  return spelled("success", "out_of_memory", "crash", "timeout", "missing_metric");
}

// One configuration that has been tried, with all its repeats.
struct Observation {
  Config config;
  Outcome outcome = Outcome::kSuccess;
  std::optional<double> score;  // of a success, and of nothing else
  std::optional<double> noise;  // the score's standard error, if it was repeated
  std::optional<Breakdown> breakdown;
  std::string reason;           // why it failed
  std::string findings = "[]";  // as JSON, in the shape of report.json's
};

struct Situation {
  const Space& space;
  Better better = Better::kLower;
  std::string objective;               // in words
  std::span<const Observation> tried;  // in the order in which they ended
  std::span<const Config> running;
  uint64_t seed = 0;
  int64_t trials_left = 0;
};

// The trials that have a score, best first.
std::vector<const Observation*> ranked_successes(const Situation& situation);

class Policy {
 public:
  virtual ~Policy() = default;
  // One that the space allows, and that is neither tried nor running. Nothing if it has none for now; with
  // nothing running, that ends the search. Throws Error if it has failed.
  virtual std::optional<Config> propose(const Situation& situation) = 0;
};

enum class PolicyKind : uint8_t { kModel, kGrid, kRandom, kCoordinate };
constexpr auto spellings(PolicyKind) { return spelled("model", "grid", "random", "coordinate"); }

std::unique_ptr<Policy> make_policy(PolicyKind kind);

struct AgentSettings {
  std::string command;              // the user's, for /bin/sh
  std::filesystem::path directory;  // in which it runs
  std::filesystem::path logs;       // a folder for all that it was asked and has answered
  Nanos time_limit = 300s;
};

// Asks a command, which reads the situation as JSON and prints a proposal.
std::unique_ptr<Policy> make_agent_policy(AgentSettings settings);

}  // namespace lockstep::search
