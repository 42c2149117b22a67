#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "core/text.h"
#include "whatif/answer.h"

namespace lockstep::whatif {
namespace {

using Json = nlohmann::ordered_json;

constexpr size_t kRanksShown = 5;
constexpr size_t kStretchesListed = 1000;

// The mean over the steps, longest first.
template <class Key>
std::vector<std::pair<Key, Nanos>> split_by(const Prediction& predicted, Key Stretch::* key) {
  std::map<Key, Nanos> sums;
  for (const std::vector<Stretch>& path : predicted.paths) {
    for (const Stretch& stretch : path) sums[stretch.*key] += stretch.length;
  }
  auto split = project(
      sums, [&](const auto& sum) { return std::pair(sum.first, sum.second / std::ssize(predicted.paths)); });
  std::ranges::stable_sort(split, std::greater(), &std::pair<Key, Nanos>::second);
  return split;
}

std::string format_rate(double bytes_per_second) {
  return bytes_per_second < 1e9 ? fmt::format("{:.3g} MB/s", bytes_per_second / 1e6)
                                : fmt::format("{:.4g} GB/s", bytes_per_second / 1e9);
}

std::string describe(const Link& link) {
  constexpr auto kSources =
      spelled("fitted to the run's own transfers", "fitted to nccl-tests", "from the card", "assumed");
  return fmt::format(
      "{} a hop + {}, {}{}", format_duration(round_nanos(link.latency * 1e9)), format_rate(link.bandwidth),
      kSources[static_cast<size_t>(link.source)],
      link.is_latency_fitted || link.source == Source::kAssumed ? "" : "; the latency is assumed");
}

std::string_view describe(Level level) { return level == Level::kScaleUp ? "within nodes" : "between nodes"; }

Json json_of(const Link& link) {
  return {{"source", name_of(link.source)},
          {"latency_s", link.latency},
          {"latency_fitted", link.is_latency_fitted},
          {"bytes_per_s", link.bandwidth}};
}

Json json_of(const Network& network) {
  Json json;
  for (const Level level : kLevels) json[name_of(level)] = json_of(network.usual(level));
  json["fits"] = project(network.fitted(), [](const auto& fit) {
    const auto& [level, op, algorithm] = fit.first;
    Json entry{{"level", name_of(level)},
               {"op", name_of(op)},
               {"algorithm", has_algorithms(op) ? name_of(algorithm) : "direct"}};
    entry.update(json_of(fit.second));
    return entry;
  });
  return json;
}

std::string change_of(Nanos step, Nanos from) {
  return fmt::format("{:+.1f}%", 100 * ratio(step - from, from));
}

std::string sweep_table(const Answer& answer) {
  std::string text = fmt::format("\n{:<21}{:>8}{:>11}{:>9}\n", "Sweep", "factor", "step", "change");
  for (const auto& [knob, factor, step] : answer.sweep)
    text += fmt::format("{:<21}{:>7.3g}x{:>11}{:>9}\n", option_of(knob), factor, format_duration(step),
                        change_of(step, answer.replayed));
  return text;
}

std::array<std::pair<std::string_view, const std::optional<Errors>*>, 3> checks_of(
    const Validation& validation) {
  return {{{"fitted", &validation.fitted},
           {"sizes_left_out", &validation.sizes_left_out},
           {"scales_left_out", &validation.scales_left_out}}};
}

}  // namespace

std::string render_text(const Answer& answer, const Study& study, std::string_view run) {
  const Nanos step = answer.predicted.step;
  std::string text =
      fmt::format("{}, over {}:\n  measured   {:>9}\n  replayed   {:>9}  off by {}\n", printable(run),
                  counted(std::ssize(study.graphs()), "step"), format_duration(answer.measured),
                  format_duration(answer.replayed), change_of(answer.replayed, answer.measured));
  if (!answer.changes.empty()) {
    text += fmt::format("  predicted  {:>9}  {} with {}\n", format_duration(step),
                        change_of(step, answer.replayed),
                        printable(fmt::to_string(fmt::join(answer.changes, ", "))));
  }

  const auto share = [step](const std::string& name, Nanos time) {
    return fmt::format("{} {:.1f}%", name, 100 * ratio(time, step));
  };
  auto ranks = split_by(answer.predicted, &Stretch::rank);
  ranks.resize(std::min(ranks.size(), kRanksShown));
  text += fmt::format("\nCritical path of the predicted step\n  by kind: {}\n  by rank: {}\n",
                      fmt::join(project(split_by(answer.predicted, &Stretch::activity),
                                        [&](const auto& kind) {
                                          return share(std::string(name_of(kind.first)), kind.second);
                                        }),
                                ", "),
                      fmt::join(project(ranks,
                                        [&](const auto& rank) {
                                          return share(fmt::format("rank {}", rank.first.value), rank.second);
                                        }),
                                ", "));

  text += "\nNetwork\n";
  for (const Level level : kLevels)
    text += fmt::format("  {}: {}\n", describe(level), describe(study.network().usual(level)));
  if (!answer.assumptions.empty())
    text += fmt::format("\nAssumed\n  {}\n", fmt::join(answer.assumptions, "\n  "));
  return answer.sweep.empty() ? text : text + sweep_table(answer);
}

std::string render_json(const Answer& answer, const Study& study, std::string_view run) {
  const Prediction& predicted = answer.predicted;
  Json by_kind = Json::object();
  for (const auto& [activity, time] : split_by(predicted, &Stretch::activity))
    by_kind[name_of(activity)] = seconds(time);
  const std::span<const Stretch> path = predicted.paths[predicted.paths.size() / 2];
  size_t nodes = 0;
  for (const Graph& graph : study.graphs()) nodes += graph.size();

  return json_document(Json{
      {"run", run},
      {"measured_step_s", seconds(answer.measured)},
      {"replayed_step_s", seconds(answer.replayed)},
      {"predicted_step_s", seconds(predicted.step)},
      {"replay_error", answer.error()},
      {"speedup", ratio(answer.replayed, predicted.step)},
      {"steps", study.graphs().size()},
      {"graph_nodes", nodes},
      {"changes", answer.changes},
      {"assumptions", answer.assumptions},
      {"warnings", answer.warnings},
      {"network", json_of(study.network())},
      {"critical_path",
       {{"by_kind_s", by_kind},
        {"by_rank", project(split_by(predicted, &Stretch::rank),
                            [](const auto& rank) {
                              return Json{{"rank", rank.first.value}, {"seconds", seconds(rank.second)}};
                            })},
        {"stretches", project(path.first(std::min(path.size(), kStretchesListed)),
                              [](const Stretch& stretch) {
                                return Json{{"rank", stretch.rank.value},
                                            {"kind", name_of(stretch.activity)},
                                            {"seconds", seconds(stretch.length)}};
                              })}}},
      {"sweep", project(answer.sweep, [](const SweepRow& row) {
         return Json{
             {"knob", option_of(row.knob)}, {"factor", row.factor}, {"predicted_step_s", seconds(row.step)}};
       })}});
}

std::string render_text(const Network& network, const Validation& validation) {
  constexpr std::string_view kFitRow = "{:<15}{:<16}{:<11}{:>11}{:>13}\n";
  std::string text = fmt::format(kFitRow, "Level", "operation", "algorithm", "a hop", "bandwidth");
  for (const auto& [key, link] : network.fitted()) {
    const auto& [level, op, algorithm] = key;
    text +=
        fmt::format(kFitRow, describe(level), name_of(op), has_algorithms(op) ? name_of(algorithm) : "direct",
                    format_duration(round_nanos(link.latency * 1e9)) + (link.is_latency_fitted ? "" : "?"),
                    format_rate(link.bandwidth));
  }
  text += fmt::format("\n{:<17}{:>7}{:>9}{:>9}\n", "Error", "points", "median", "p90");
  for (const auto& [key, errors] : checks_of(validation)) {
    std::string label(key);
    std::ranges::replace(label, '_', ' ');
    if (*errors)
      text += fmt::format("{:<17}{:>7}{:>8.1f}%{:>8.1f}%\n", label, (*errors)->points,
                          100 * (*errors)->median, 100 * (*errors)->p90);
  }
  return text;
}

std::string render_json(const Network& network, const Validation& validation) {
  Json json = json_of(network);
  for (const auto& [key, errors] : checks_of(validation))
    json["errors"][key] =
        *errors ? Json{{"points", (*errors)->points}, {"median", (*errors)->median}, {"p90", (*errors)->p90}}
                : Json();
  return json_document(json);
}

}  // namespace lockstep::whatif
