#include "stages/timeline/workload.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "core/algorithms.h"
#include "stages/timeline/steps.h"

namespace lockstep::timeline {
namespace {

// A server's costliest kernels are its prefills, each with its own grid. Replicas share the frequent ones.
constexpr size_t kCostliestKept = 48;
constexpr size_t kKindsKept = 72;
constexpr int64_t kLeastPayload = 1024;  // smaller calls carry flags and norms

bool computes(const Name& name) {
  return name.kind == EventKind::kKernel && name.role != Role::kCommunication;
}

}  // namespace

void measure_load(const Trace& trace, const Launches& launches, std::span<const Call> calls,
                  std::span<Step> steps) {
  if (steps.empty()) return;
  const auto add = [steps](Nanos issued, double Load::* measure, int64_t amount) {
    if (const Step* step = step_at(steps, issued))
      steps[step - steps.data()].load.*measure += static_cast<double>(amount);
  };
  for (const Event& event : trace.events[Table::kDevice]) {
    if (trace.work(event) > 0) add(launches.issue_time(event), &Load::blocks, trace.work(event));
  }
  for (const Event& mark : trace.events[Table::kMarks]) {
    if (trace.work(mark) > 0) add(mark.start, &Load::multiplications, trace.work(mark));
  }

  std::vector<std::pair<double, double>> logs_and_counts(steps.size());
  for (const Call& call : calls) {
    const Step* step = step_at(steps, call.issued);
    if (step == nullptr || call.size.value < kLeastPayload || call.op == Op::kAllToAll) continue;
    auto& [logs, count] = logs_and_counts[step - steps.data()];
    logs += std::log(static_cast<double>(call.size.value));
    ++count;
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    const auto [logs, count] = logs_and_counts[i];
    if (count > 0) steps[i].load.message_bytes = std::exp(logs / count);
  }
}

std::vector<KernelKind> costliest_kernels(std::span<const Trace> captures) {
  std::map<std::pair<uint64_t, int64_t>, std::vector<Nanos>> durations;
  for (const Trace& trace : captures) {
    const auto hashes =
        project(trace.names, [](const Name& name) { return computes(name) ? hash_text(name.text) : 0; });
    for (const Event& event : trace.events[Table::kDevice]) {
      if (computes(trace.name(event)))
        durations[{hashes[event.name.index()], trace.work(event)}].push_back(event.duration);
    }
  }

  std::vector<KernelKind> kinds;
  for (auto& [id, times] : durations) {
    std::ranges::sort(times);
    const size_t last = times.size() - 1;
    kinds.push_back({.name = id.first,
                     .blocks = id.second,
                     .launches = std::ssize(times),
                     .total = std::accumulate(times.begin(), times.end(), 0ns),
                     .quartiles = {times[last / 4], times[last / 2], times[last - (last / 4)]}});
  }
  std::ranges::stable_sort(kinds, std::greater(), &KernelKind::total);
  std::ranges::stable_sort(std::span(kinds).subspan(std::min(kinds.size(), kCostliestKept)), std::greater(),
                           &KernelKind::launches);
  kinds.resize(std::min(kinds.size(), kKindsKept));
  std::ranges::sort(kinds, {}, [](const KernelKind& kind) { return std::pair(kind.name, kind.blocks); });
  return kinds;
}

}  // namespace lockstep::timeline
