#include "tuning/collectives/findings.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <charconv>

#include "core/error.h"
#include "core/file.h"
#include "core/formats.h"
#include "core/json_text.h"
#include "live/warn.h"
#include "probes/mpi_tuner/algorithms.h"

namespace lockstep::tuning::collectives {
namespace {

namespace mpi = probes::mpi_tuner;
using Json = nlohmann::ordered_json;
using probes::tuner::fewest_bytes_in;
using probes::tuner::most_bytes_in;

constexpr size_t kLongestReport = 1 << 14;
constexpr size_t kRowsInTable = 20;

class Fields {
 public:
  explicit Fields(const std::filesystem::path& path) {
    std::string text(kLongestReport, '\0');
    text.resize(File::open(path).read(text));
    for (const std::string_view line : split(text, "\n")) {
      if (const size_t space = line.find(' '); space != std::string_view::npos)
        values_[valid_utf8(line.substr(0, space))] = valid_utf8(line.substr(space + 1));
    }
  }

  [[nodiscard]] const std::string& text(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) throw Error("it has no " + name);
    return found->second;
  }

  template <class Number>
  [[nodiscard]] Number number(const std::string& name) const {
    const std::string_view digits = text(name);
    Number value{};
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    if (error != std::errc() || end != digits.end() || !std::isfinite(value))
      throw Error(fmt::format("its {} is no number", name));
    return value;
  }

  [[nodiscard]] std::map<std::string, std::string> under(std::string_view prefix) const {
    std::map<std::string, std::string> some;
    for (const auto& [name, value] : values_) {
      if (name.starts_with(prefix)) some[name.substr(prefix.size())] = value;
    }
    return some;
  }

 private:
  std::map<std::string, std::string> values_;
};

void drop_idle_knobs(Finding& finding) {
  if (finding.calls.library != mpi::kLibraryName || finding.choice.empty()) return;
  const mpi::Collective* collective = mpi::find_collective(finding.calls.operation);
  const mpi::Algorithm* algorithm =
      collective ? collective->find(finding.choice[mpi::kAlgorithmKnob]) : nullptr;
  if (algorithm == nullptr) throw Error("Open MPI has no such algorithm");
  if (!algorithm->has(mpi::kSegments)) finding.choice.erase(mpi::kSegmentKnob);
  if (!algorithm->has(mpi::kFansOut)) finding.choice.erase(mpi::kFanOutKnob);
}

Finding read_finding(const std::filesystem::path& path) {
  const Fields fields(path);
  Finding finding{.calls = {.library = fields.text("library"),
                            .operation = fields.text("operation"),
                            .size_class = fields.number<uint8_t>("size_class"),
                            .ranks = fields.number<int>("ranks"),
                            .hosts = fields.number<int>("hosts"),
                            .group = fields.number<uint64_t>("group")},
                  .record = {.is_settled = fields.number<int>("settled") != 0,
                             .default_seconds = fields.number<double>("default_seconds"),
                             .gain = fields.number<double>("gain"),
                             .noise = fields.number<double>("noise"),
                             .searches = fields.number<int>("searches"),
                             .settings_tried = fields.number<int64_t>("settings_tried"),
                             .calls_spent = fields.number<int64_t>("calls_spent"),
                             .lost_seconds = fields.number<double>("lost_seconds")},
                  .choice = fields.under("choice.")};
  if (finding.calls.size_class > 63) throw Error("no call is of its size");
  drop_idle_knobs(finding);
  return finding;
}

// A record has the gain of the last challenger, even of one that lost.
double gain_of(const Finding& finding) { return finding.choice.empty() ? 0 : finding.record.gain; }

Json json_of(const Finding& finding) {
  const auto& [calls, record, choice] = finding;
  return {{"library", calls.library},
          {"operation", calls.operation},
          {"size_class", calls.size_class},
          {"min_bytes", fewest_bytes_in(calls.size_class)},
          {"max_bytes", most_bytes_in(calls.size_class)},
          {"ranks", calls.ranks},
          {"hosts", calls.hosts},
          {"group", fmt::format("{:016x}", calls.group)},
          {"default", {{"seconds", record.default_seconds > 0 ? Json(record.default_seconds) : Json()}}},
          {"choice", choice.empty() ? Json() : Json(choice)},
          {"gain", gain_of(finding)},
          {"noise", record.noise},
          {"calls_spent", record.calls_spent},
          {"settled", record.is_settled},
          {"searches", record.searches},
          {"settings_tried", record.settings_tried},
          {"lost_seconds", record.lost_seconds}};
}

std::string describe_choice(const Finding& finding) {
  std::string text = finding.choice.empty() ? "the default" : "";
  for (const auto& [knob, value] : finding.choice)
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", knob, value);
  return finding.record.is_settled ? text : text + " (still searching)";
}

std::string row(const auto&... cells) {
  return fmt::format("{:<25} {:>9} {:>5} {:>9} {:>14} {:>6}  {}", cells...);
}

std::string row_of(const Finding& finding) {
  const auto& [calls, record, choice] = finding;
  return row(calls.library + ' ' + calls.operation, format_size(ByteCount(fewest_bytes_in(calls.size_class))),
             calls.ranks,
             record.default_seconds > 0 ? format_duration(round_nanos(record.default_seconds * 1e9)) : "-",
             choice.empty() ? "-" : fmt::format("{:.1f}% +- {:.1f}", 100 * record.gain, 100 * record.noise),
             record.calls_spent, describe_choice(finding));
}

}  // namespace

std::vector<Finding> read_findings(const std::filesystem::path& folder) {
  std::vector<Finding> findings;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::directory_iterator(folder, no_folder)) {
    if (entry.path().extension() != probes::tuner::kReportSuffix) continue;
    try {
      findings.push_back(read_finding(entry.path()));
    } catch (const std::exception& error) {
      live::warn(fmt::format("{} is left out: {}.", entry.path().string(), error.what()));
    }
  }
  std::ranges::sort(findings, {}, [](const Finding& finding) {
    const probes::tuner::CallClass& calls = finding.calls;
    return std::tie(calls.library, calls.operation, calls.ranks, calls.size_class, calls.hosts, calls.group);
  });
  return findings;
}

std::string to_json(const std::vector<Finding>& findings, int status) {
  Json classes = Json::array();
  for (const Finding& finding : findings) classes.push_back(json_of(finding));
  static_assert(probes::tuner::kNewestTable == formats::kTuning.version, "the plugin has to read this too");
  return json_document(Json{{"format", formats::kTuning.version}, {"status", status}, {"classes", classes}});
}

std::vector<std::string> to_table(std::vector<Finding> findings) {
  std::ranges::stable_sort(findings, std::greater(), [](const Finding& finding) {
    return gain_of(finding) * finding.record.default_seconds;
  });
  std::vector<std::string> lines{row("collective", "from", "ranks", "default", "gain", "calls", "choice")};
  for (const Finding& finding : std::span(findings).first(std::min(findings.size(), kRowsInTable)))
    lines.push_back(row_of(finding));
  if (findings.size() > kRowsInTable)
    lines.push_back(fmt::format("and {} more", findings.size() - kRowsInTable));
  return lines;
}

}  // namespace lockstep::tuning::collectives
