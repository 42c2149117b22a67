#include "dashboards/work_report.h"

#include <fmt/format.h>

#include "core/algorithms.h"
#include "core/dates.h"
#include "core/json_text.h"
#include "core/text.h"
#include "dashboards/json.h"

namespace lockstep::dashboards {
namespace {

std::vector<std::string> parts_of(const Redone& redone) {
  if (redone.diagnosis) return {"everything"};
  std::vector<std::string> parts;
  if (redone.calls) parts.emplace_back("aligned calls");
  if (redone.metrics) parts.emplace_back("built-in metrics");
  for (const std::string& name : redone.sql) parts.push_back(name + ".sql");
  return parts;
}

Json value_of(const ValueChange::Side& side) {
  return side.word.empty() ? or_null(side.value) : Json(side.word);
}

}  // namespace

std::string render_redone(std::span<const Redone> redone, size_t limit) {
  std::string text;
  for (const Redone& run : redone.first(std::min(limit, redone.size()))) {
    text += printable(fmt::format("  {}: {}, since {}", run.run, fmt::join(parts_of(run), ", "),
                                  fmt::join(run.reasons, "; "))) +
            '\n';
  }
  if (redone.size() > limit) text += fmt::format("  ... and {} more\n", redone.size() - limit);
  return text;
}

std::string render_changes(const Work& work) {
  const std::string time = format_time(work.finished_at);
  std::string lines;
  for (const ValueChange& change : work.changes) {
    const Json line{{"time", time},
                    {"run", change.run},
                    {"metric", change.name},
                    {"from", value_of(change.from)},
                    {"to", value_of(change.to)},
                    {"from_version", or_null(change.from.version)},
                    {"to_version", or_null(change.to.version)},
                    {"reasons", change.reasons}};
    lines += json_line(line) + '\n';
  }
  return lines;
}

std::string render_stats(const Work& work, const Costs& costs) {
  Json phases = Json::object();
  for (const PhaseCost& phase : costs.phases)
    phases[phase.name] = {{"wall_seconds", seconds(phase.wall)}, {"cpu_seconds", seconds(phase.cpu)}};
  const auto process_of = [](const ProcessCost& process) {
    return Json{{"cpu_seconds", seconds(process.cpu)},
                {"peak_memory_bytes", process.peak_memory.value},
                {"records_received", process.records_received},
                {"bytes_received", process.bytes_received.value}};
  };
  const auto run_of = [](const Redone& run) {
    return Json{{"run", run.run}, {"parts", parts_of(run)}, {"reasons", run.reasons}};
  };
  const Json stats{{"phases", phases},
                   {"processes", project(costs.processes, process_of)},
                   {"redone", project(work.redone, run_of)}};
  return json_document(stats);
}

}  // namespace lockstep::dashboards
