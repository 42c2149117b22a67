#include "dashboards/prometheus_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "core/dates.h"
#include "core/text.h"
#include "dashboards/prometheus.h"

namespace lockstep::dashboards {
namespace {

// By name and labels. Values are compared as numbers, since releases of prometheus-cpp spell them
// differently.
using Samples = std::multimap<std::string_view, double>;

Samples samples_in(std::string_view text) {
  Samples samples;
  for (const std::string_view line : split(text, "\n")) {
    if (line.starts_with('#')) continue;
    const size_t space = line.rfind(' ');
    double value = NAN;
    const char* end = line.data() + line.size();
    if (std::from_chars(line.data() + (space + 1), end, value).ptr != end) value = NAN;
    samples.emplace(line.substr(0, space), value);
  }
  return samples;
}

// A window leaves out the oldest of the dated runs, so their number is enough to find it again.
Window window_of(const Samples& shown, const Showing& showing) {
  std::vector<Nanos> times;
  for (const RunResult& run : showing.results.runs) {
    if (is_calendar_time(showing.time_of(run))) times.push_back(showing.time_of(run));
  }
  std::ranges::sort(times);
  const auto old = shown.find(R"(lockstep_runs_left_out{reason="old"})");
  const double left_out = old != shown.end() && old->second > 0 ? old->second : 0;
  return {.from = left_out < static_cast<double>(times.size()) ? times[static_cast<size_t>(left_out)]
                                                               : Nanos::max()};
}

bool is_same(double shown, double due) {
  constexpr double kRounding = 1e-9;
  return shown == due || std::abs(shown - due) <= kRounding * std::abs(due);
}

}  // namespace

Window window_shown_in(std::string_view text, const Showing& showing) {
  if (text.empty()) return {};
  const Window shown = window_of(samples_in(text), showing);
  return shown.select(showing) == Window().select(showing) ? Window() : shown;
}

std::vector<std::string> check_prometheus(std::string_view text, const Showing& showing) {
  Samples shown = samples_in(text);
  if (shown.empty()) return {"it is missing or empty"};
  const std::string due = render_prometheus(showing, window_of(shown, showing), Health::read(text));

  std::vector<std::string> faults;
  for (const auto& [series, value] : samples_in(due)) {
    const Samples::node_type found = shown.extract(series);
    if (!found) {
      faults.push_back(fmt::format("{} is missing", series));
    } else if (!is_same(found.mapped(), value)) {
      faults.push_back(fmt::format("{} is {}, not {}", series, value, found.mapped()));
    }
  }
  for (const auto& [series, value] : shown) faults.push_back(fmt::format("{:.200} was added", series));
  return faults;
}

}  // namespace lockstep::dashboards
