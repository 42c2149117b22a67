#include "stages/diagnose/kernel_speed.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/algorithms.h"
#include "core/statistics.h"

namespace lockstep::diagnose {
namespace {

using timeline::KernelKind;

struct SharedKernel {
  const KernelKind* own;
  double ratio = 1;
  bool clearly_slower = false;
};

KernelSpeed summarize(const RankProfile& rank, std::vector<SharedKernel> kernels) {
  Nanos shared{};
  Nanos slower{};
  int64_t launches = 0;
  std::set<int64_t> grids;
  for (const SharedKernel& kernel : kernels) {
    shared += kernel.own->total;
    launches += kernel.own->launches;
    if (kernel.clearly_slower) slower += kernel.own->total;
    if (kernel.own->blocks > 0) grids.insert(kernel.own->blocks);
  }
  if (shared == 0ns) return {};

  // The median by time.
  std::ranges::stable_sort(kernels, {}, &SharedKernel::ratio);
  auto middle = kernels.begin();
  for (Nanos passed = middle->own->total; 2 * passed < shared; passed += middle->own->total) ++middle;
  return {middle->ratio - 1, ratio(slower, shared), ratio(shared, rank.kernel_time()), launches,
          grids.size()};
}

}  // namespace

std::vector<KernelSpeed> compare_kernels(std::span<const RankProfile* const> ranks) {
  std::map<std::pair<uint64_t, int64_t>, std::vector<std::pair<size_t, const KernelKind*>>> users;
  for (size_t i = 0; i < ranks.size(); ++i) {
    for (const KernelKind& kind : ranks[i]->kernels) users[{kind.name, kind.blocks}].emplace_back(i, &kind);
  }

  const bool has_replicas = !ranks.empty() && ranks.front()->replica != ranks.back()->replica;
  std::vector<std::vector<SharedKernel>> shared(ranks.size());
  for (const auto& [id, uses] : users) {
    // A kernel that only one of several replicas runs would hide that all of that replica is slow.
    const size_t replica = ranks[uses.front().first]->replica;
    if (uses.size() < 2 || (has_replicas && replica == ranks[uses.back().first]->replica)) continue;
    const auto of_others = [&](size_t quartile) {
      return medians_of_others(
          project(uses, [quartile](const auto& use) { return as_double(use.second->quartiles[quartile]); }));
    };
    const std::vector<double> typical = of_others(1);
    const std::vector<double> slow = of_others(2);
    for (size_t i = 0; i < uses.size(); ++i) {
      const auto& [rank, own] = uses[i];
      if (typical[i] > 0)
        shared[rank].push_back(
            {own, as_double(own->quartiles[1]) / typical[i], as_double(own->quartiles[0]) > slow[i]});
    }
  }

  std::vector<KernelSpeed> speeds;
  speeds.reserve(ranks.size());
  for (size_t i = 0; i < ranks.size(); ++i) speeds.push_back(summarize(*ranks[i], std::move(shared[i])));
  return speeds;
}

}  // namespace lockstep::diagnose
