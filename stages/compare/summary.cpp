#include "stages/compare/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/algorithms.h"
#include "core/run_metrics.h"

namespace lockstep::compare {
namespace {

// Relative changes below this are not worth a sentence.
constexpr double kNoticeable = 0.005;

std::string duration(double time_s) { return format_duration(round_nanos(std::abs(time_s) * 1e9)); }
std::string size(double bytes) { return format_size(ByteCount(std::llround(bytes))); }

// A change that both runs have, seen from the faster run to the slower.
struct Rise {
  double from = 0;
  double to = 0;

  Rise(const Change& change, bool b_is_slower) {
    if (!change.delta()) return;
    from = (b_is_slower ? change.a : change.b).value_or(0);
    to = (b_is_slower ? change.b : change.a).value_or(0);
  }
  [[nodiscard]] bool is_noticeable() const { return to > from * (1 + kNoticeable); }
};

Change metric_of(const Difference& difference, std::string_view name) {
  const auto found = std::ranges::find(difference.metrics, name, &Change::name);
  return found == difference.metrics.end() ? Change() : *found;
}

std::string headline(const Difference& difference, double a, double b) {
  const std::string_view what = difference.step.name;
  if (a == b) return fmt::format("A {} takes {} in both runs.", what, duration(a));
  std::string text = fmt::format("A {} takes {} {} in B than in A: {} against {}{}.", what, duration(b - a),
                                 b > a ? "longer" : "less", duration(b), duration(a),
                                 a > 0 ? fmt::format(", {:+.1f}%", 100 * (b - a) / a) : "");
  if (difference.parts.empty()) return text;
  const Change largest = std::ranges::max(
      difference.parts, {}, [&](const Change& part) { return part.delta().value_or(0) * (b - a); });
  return fmt::format("{} The largest share is {}, with {} {}.", text, largest.name,
                     duration(largest.delta().value_or(0)), b > a ? "more" : "less");
}

// Overlap is a share of communication, so sending more can raise it while the step gets slower.
std::string misleading_overlap(const Difference& difference, bool b_is_slower) {
  const Rise overlap(metric_of(difference, "compute_comm_overlap"), b_is_slower);
  const Rise bytes(difference.all_traffic, b_is_slower);
  const Rise time(metric_of(difference, "total_communication_time"), b_is_slower);
  if (!Rise(difference.step, b_is_slower).is_noticeable() || !overlap.is_noticeable() ||
      (!bytes.is_noticeable() && !time.is_noticeable()))
    return {};
  return fmt::format(
      "{} has more overlap ({:.1f}% against {:.1f}%) and is still slower: the overlap came with more {}.",
      b_is_slower ? "B" : "A", overlap.to, overlap.from,
      bytes.is_noticeable()
          ? fmt::format("traffic ({} against {})", size(bytes.to), size(bytes.from))
          : fmt::format("time in communication ({} against {})", duration(time.to), duration(time.from)));
}

std::string traffic_effect(const Difference& difference) {
  const Change& bytes = difference.all_traffic;
  const bool more = bytes.b > bytes.a;
  if (!difference.traffic_effect || !Rise(bytes, more).is_noticeable()) return {};
  return fmt::format("B's traffic is {} against {}. At A's exposed time for each byte, that would {} {}.",
                     size(bytes.b.value_or(0)), size(bytes.a.value_or(0)), more ? "cost" : "save",
                     duration(*difference.traffic_effect));
}

std::vector<std::string> caveats(const RunResult& run, std::string_view letter) {
  std::vector<std::string> sentences;
  if (const MetricValue* step = metric_named(run, "avg_step_time"); step != nullptr && !step->value)
    sentences.push_back(fmt::format("{} has no step time: {}.", letter, step->reason));
  if (metric_named(run, "step_wall_time") == nullptr)
    sentences.push_back(
        fmt::format("{} was stored before steps were split into parts; process its traces again.", letter));
  if (run.ranks_read < run.world_size)
    sentences.push_back(fmt::format("{} covers {} of {} ranks.", letter, run.ranks_read, run.world_size));
  if (!run.findings.empty())
    sentences.push_back(fmt::format("In {}: {}", letter, run.findings.front().summary));
  return sentences;
}

}  // namespace

std::vector<std::string> summarize(const Difference& difference, const RunResult& a, const RunResult& b) {
  std::vector<std::string> sentences;
  if (const Change& step = difference.step; step.a && step.b) {
    sentences = {headline(difference, *step.a, *step.b), misleading_overlap(difference, step.b > step.a),
                 traffic_effect(difference)};
    std::erase(sentences, "");
  } else {
    sentences = {"The runs' steps cannot be compared."};
  }
  append(sentences, caveats(a, "A"));
  append(sentences, caveats(b, "B"));
  return sentences;
}

}  // namespace lockstep::compare
