#include "dashboards/difference.h"

#include <fmt/core.h>

#include <cmath>
#include <span>

#include "core/algorithms.h"
#include "core/json_text.h"
#include "core/text.h"
#include "dashboards/json.h"

namespace lockstep::dashboards {
namespace {

constexpr size_t kWidestText = 72;

// On one line.
std::string shortened(std::string_view text) {
  if (text.size() <= kWidestText) return printable(text);
  size_t end = kWidestText - 3;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;  // not within a UTF-8 sequence
  return printable(text.substr(0, end)) + "...";
}

std::string figure(std::optional<double> value, std::string_view unit, std::string_view plus = "") {
  if (!value) return "unknown";
  if (*value == 0) return "0";
  const std::string_view sign = *value < 0 ? "-" : plus;
  const double size = std::abs(*value);
  constexpr double kLargestCount = 1e9;
  if (unit == "s" && size < kLargestCount)
    return fmt::format("{}{}", sign, format_duration(round_nanos(size * 1e9)));
  if (unit == "B" && size < kLargestCount * kLargestCount)
    return fmt::format("{}{}", sign, format_size(ByteCount(std::llround(size))));
  return fmt::format("{}{:.4g}{}", sign, size, unit == "%" ? "%" : "");
}

// Names come last, since those of kernels are long.
std::string section(std::string_view title, std::span<const Change> changes) {
  if (changes.empty()) return {};
  constexpr std::string_view kLine = "  {:>10}  {:>10}  {:>10}  {}\n";
  std::string text = '\n' + fmt::format(kLine, "A", "B", "B - A", title);
  for (const Change& one : changes) {
    const bool shows_unit = !is_one_of(one.unit, {"s", "B", "%", "", "x", "ratio"});
    text += fmt::format(kLine, figure(one.a, one.unit), figure(one.b, one.unit),
                        figure(one.delta(), one.unit, "+"),
                        "  " + shortened(shows_unit ? fmt::format("{} ({})", one.name, one.unit) : one.name));
  }
  return text;
}

std::vector<Change> with_total(std::vector<Change> changes, const Change& total) {
  if (!changes.empty()) changes.push_back(total);
  return changes;
}

Json json_of(const Change& change) {
  return {{"name", change.name},
          {"unit", change.unit},
          {"a", or_null(change.a)},
          {"b", or_null(change.b)},
          {"delta", or_null(change.delta())}};
}

}  // namespace

std::string render_difference(const Difference& difference) {
  std::string text =
      fmt::format("A: {}\nB: {}\n\n", printable(difference.name_a), printable(difference.name_b));
  for (const std::string& sentence : difference.summary) text += printable(sentence) + '\n';
  std::vector<Change> idle = difference.idle;
  std::erase_if(idle, [](const Change& cause) { return cause.a == 0.0 && cause.b == 0.0; });
  text += section("Wall time", with_total(difference.parts, difference.step)) + section("Idle time", idle) +
          section("Kernels", difference.kernels) +
          section("Traffic", with_total(difference.traffic, difference.all_traffic)) +
          section("Metrics", difference.metrics);

  if (!difference.card.empty()) text += "\nCards\n";
  for (const CardChange& field : difference.card) {
    text += fmt::format("  {}: {} -> {}\n", printable(field.key), shortened(field.a.value_or("(not set)")),
                        shortened(field.b.value_or("(not set)")));
  }
  return text;
}

Json difference_of(const Difference& difference) {
  const auto field_of = [](const CardChange& field) {
    return Json{{"key", field.key}, {"a", or_null(field.a)}, {"b", or_null(field.b)}};
  };
  return {{"a", difference.name_a},
          {"b", difference.name_b},
          {"summary", difference.summary},
          {"step", json_of(difference.step)},
          {"parts", project(difference.parts, json_of)},
          {"idle", project(difference.idle, json_of)},
          {"kernels", project(difference.kernels, json_of)},
          {"traffic", project(difference.traffic, json_of)},
          {"all_traffic", json_of(difference.all_traffic)},
          {"traffic_effect_seconds", or_null(difference.traffic_effect)},
          {"metrics", project(difference.metrics, json_of)},
          {"card", project(difference.card, field_of)}};
}

std::string render_difference_json(const Difference& difference) {
  return json_document(difference_of(difference));
}

}  // namespace lockstep::dashboards
