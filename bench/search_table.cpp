// The half of bench/search.py that needs the library.
//   search_table < REQUEST   runs a policy on a table of results, and prints the rows that each seed tried
//   search_table TRACES      prints a run's step time and breakdown, for such a table
#include <nlohmann/json.hpp>

#include <cmath>
#include <iostream>
#include <map>
#include <random>

#include "core/hash.h"
#include "pipeline/open_runs.h"
#include "tuning/search/policy.h"

namespace lockstep::search {
namespace {

using Json = nlohmann::ordered_json;

Value value_from(const Json& json) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  return json.get<std::string>();
}

Breakdown breakdown_from(const Json& shares) {
  Breakdown breakdown{
      .compute = shares.at("compute"), .bubble = shares.at("bubble"), .idle = shares.at("idle")};
  for (const auto& share : shares.items()) {
    if (const auto dimension = from_name<Dimension>(share.key()))
      breakdown.exposed_communication[*dimension] = share.value();
  }
  return breakdown;
}

Json measure(const std::filesystem::path& traces) {
  const RunResult run = pipeline::open_runs(traces, 1).at(0);
  const Breakdown breakdown = breakdown_of(run).value();
  Json shares{{"compute", breakdown.compute}, {"bubble", breakdown.bubble}, {"idle", breakdown.idle}};
  for (const auto& [dimension, share] : breakdown.exposed_communication)
    shares[std::string(name_of(dimension))] = share;
  const auto step = std::ranges::find(run.metrics, "avg_step_time", &MetricValue::name);
  return {{"score", run.metrics.at(step - run.metrics.begin()).value.value()}, {"breakdown", shares}};
}

class Table {
 public:
  explicit Table(const Json& request)
      : policy_(from_name<PolicyKind>(request.at("policy").get<std::string>()).value()),
        better_(from_name<Better>(request.at("better").get<std::string>()).value()),
        noise_(request.at("noise")),
        least_trials_(request.at("least_trials")),
        at_once_(request.at("at_once")) {
    for (const auto& item : request.at("space").items()) {
      Parameter& parameter = space_.parameters.emplace_back(Parameter{.key = item.key()});
      for (const Json& choice : item.value()) parameter.choices.push_back(value_from(choice));
    }
    for (const Json& text : request.at("constraints"))
      space_.constraints.push_back(parse_constraint(text, space_.parameters));
    if (space_.constraints.empty())
      space_.constraints.push_back({"recorded", [this](const Config& one) { return places_.contains(one); }});
    for (const Json& row : request.at("rows")) add(row);
  }
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  // Goes on until it has tried a row that is marked as good, and made the least number of trials.
  [[nodiscard]] std::vector<size_t> search(uint64_t seed) const {
    const std::unique_ptr<Policy> policy = make_policy(policy_);
    std::vector<Observation> tried;
    std::vector<Config> running;
    std::vector<size_t> path;
    for (bool found = false; !found || path.size() < least_trials_;) {
      const std::optional<Config> next = policy->propose(
          {.space = space_, .better = better_, .tried = tried, .running = running, .seed = seed});
      if (next) running.push_back(*next);
      if (running.empty()) break;
      if (next && running.size() < at_once_) continue;
      const size_t place = path.emplace_back(places_.at(running.front()));
      running.erase(running.begin());
      tried.push_back(with_noise(rows_[place], hash_combine(seed, place)));
      found = found || is_good_[place];
    }
    return path;
  }

 private:
  void add(const Json& json) {
    Observation row{.config = config_from(json.at("config"), space_),
                    .outcome = from_name<Outcome>(json.at("status").get<std::string>()).value()};
    if (!json.at("score").is_null()) row.score = json.at("score");
    if (!json.at("breakdown").is_null()) row.breakdown = breakdown_from(json.at("breakdown"));
    places_[row.config] = rows_.size();
    rows_.push_back(std::move(row));
    is_good_.push_back(json.at("good"));
  }

  // Each share of the breakdown is three times as noisy as the score.
  [[nodiscard]] Observation with_noise(Observation row, uint64_t seed) const {
    std::mt19937_64 random(seed);
    std::normal_distribution<double> normal;
    if (row.score) *row.score *= std::exp(noise_ * normal(random));
    if (!row.breakdown) return row;
    std::vector<double*> shares{&row.breakdown->compute, &row.breakdown->bubble, &row.breakdown->idle};
    for (auto& entry : row.breakdown->exposed_communication) shares.push_back(&entry.second);
    double whole = 0;
    for (double* share : shares) {
      *share *= std::exp(3 * noise_ * normal(random));
      whole += *share;
    }
    for (double* share : shares) *share /= whole;
    return row;
  }

  PolicyKind policy_;
  Better better_;
  double noise_;
  size_t least_trials_;
  size_t at_once_;
  Space space_;
  std::vector<Observation> rows_;
  std::vector<bool> is_good_;
  std::map<Config, size_t> places_;
};

Json search_all(const Json& request) {
  const Table table(request);
  Json paths = Json::array();
  for (const Json& seed : request.at("seeds")) paths.push_back(table.search(seed));
  return paths;
}

}  // namespace
}  // namespace lockstep::search

int main(int argc, char** argv) {
  using namespace lockstep::search;
  try {
    std::cout << (argc > 1 ? measure(argv[1]) : search_all(Json::parse(std::cin))) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "search_table: " << error.what() << '\n';
    return 1;
  }
}
