#include "whatif/network/validation.h"

#include <cmath>
#include <set>

#include "core/statistics.h"

namespace lockstep::whatif {
namespace {

using Observations = std::vector<Observation>;

void add_errors(const Observations& known, const Observations& unknown, std::vector<double>& errors) {
  Network network;
  network.fit(known, Source::kNcclTests);
  for (const auto& [message, seconds] : unknown) {
    if (network.fitted().contains({message.shape.level(), message.op, Algorithm::kRing}))
      errors.push_back(std::abs((network.time(message) / seconds) - 1));
  }
}

std::optional<Errors> summarize(const std::vector<double>& errors) {
  if (errors.empty()) return std::nullopt;
  return Errors{std::ssize(errors), median(errors), quantile(errors, 0.9)};
}

std::optional<Errors> leave_out_each(std::span<const Observation> all, auto class_of) {
  std::set<decltype(class_of(all.front().message))> classes;
  for (const Observation& one : all) classes.insert(class_of(one.message));
  std::vector<double> errors;
  for (const auto& left_out : classes) {
    Observations known, unknown;
    for (const Observation& one : all) (class_of(one.message) == left_out ? unknown : known).push_back(one);
    add_errors(known, unknown, errors);
  }
  return summarize(errors);
}

}  // namespace

Validation validate(std::span<const Observation> observations) {
  const Observations all(observations.begin(), observations.end());
  std::vector<double> errors;
  add_errors(all, all, errors);
  return {
      summarize(errors),
      leave_out_each(all, [](const Message& message) { return std::lround(std::log2(message.bytes + 1)); }),
      leave_out_each(all, [](const Message& message) { return message.shape; })};
}

}  // namespace lockstep::whatif
