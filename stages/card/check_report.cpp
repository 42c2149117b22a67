#include "stages/card/check_report.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/json_text.h"
#include "core/text.h"

namespace lockstep::card {
namespace {

int64_t count_of(Outcome outcome, std::span<const Check> checks) {
  return std::ranges::count(checks, outcome, [](const Check& check) { return check.judgement.outcome; });
}

}  // namespace

bool all_hold(std::span<const Check> checks) { return count_of(Outcome::kFailed, checks) == 0; }

std::string render_checks(std::string_view run, std::span<const Check> checks) {
  const int64_t failed = count_of(Outcome::kFailed, checks);
  std::string text =
      fmt::format("{}: {}\n", printable(run), failed == 0 ? "passes" : counted(failed, "check") + " failed");
  for (const auto& [name, judgement] : checks) {
    const std::string_view outcome =
        judgement.outcome == Outcome::kFailed ? "FAILED" : name_of(judgement.outcome);
    text += fmt::format("  {:<11}{:<16}{}\n", outcome, name, printable(judgement.message));
  }
  return text;
}

std::string render_checks_as_json(std::string_view run, std::span<const Check> checks) {
  nlohmann::ordered_json report{{"run", valid_utf8(run)}, {"ok", all_hold(checks)}};
  for (const auto& [name, judgement] : checks)
    report["checks"].push_back({{"name", name},
                                {"outcome", name_of(judgement.outcome)},
                                {"message", valid_utf8(judgement.message)}});
  return json_document(report);
}

}  // namespace lockstep::card
