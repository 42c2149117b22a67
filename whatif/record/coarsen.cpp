#include "whatif/record/coarsen.h"

namespace lockstep::whatif {
namespace {

constexpr uint32_t kAlone = UINT32_MAX;

class Coarsener {
 public:
  explicit Coarsener(const Program& program)
      : program_(program), joins_(program.nodes.size(), kAlone), dependents_(program.nodes.size()) {}

  Program coarsen() && {
    for (const Dependency& dependency : program_.dependencies) ++dependents_[dependency.node];
    join_kernels();
    join_host_work();

    Program coarse = program_;
    coarse.nodes.clear();
    coarse.dependencies.clear();
    std::vector<uint32_t> renumbered(joins_.size());
    for (size_t i = 0; i < joins_.size(); ++i) {
      const Node& node = program_.nodes[i];
      if (joins_[i] != kAlone) {
        Node& run = coarse.nodes[renumbered[i] = renumbered[joins_[i]]];
        run.delay += node.delay;
        run.duration += node.duration;
        continue;
      }
      renumbered[i] = static_cast<uint32_t>(coarse.nodes.size());
      std::ranges::copy(program_.dependencies_of(i), std::back_inserter(coarse.dependencies));
      coarse.nodes.emplace_back(node).dependencies_end = static_cast<uint32_t>(coarse.dependencies.size());
    }
    for (Dependency& dependency : coarse.dependencies) dependency.node = renumbered[dependency.node];
    coarse.nodes.shrink_to_fit();
    coarse.dependencies.shrink_to_fit();
    return coarse;
  }

 private:
  // The node before it on its stream, if the two are alike and it waits for nothing else but a launch.
  [[nodiscard]] uint32_t joinable_with(size_t i) const {
    const Node& node = program_.nodes[i];
    uint32_t before = kAlone;
    for (const auto& [other, of_earlier_step] : program_.dependencies_of(i)) {
      const uint16_t stream = program_.nodes[other].stream;
      if (of_earlier_step || (stream == node.stream ? before != kAlone : stream != kHostStream))
        return kAlone;
      if (stream == node.stream) before = other;
    }
    if (before == kAlone || node.activity == Activity::kTransfer || dependents_[before] > 1) return kAlone;
    const Node& first = program_.nodes[before];
    return first.activity == node.activity && first.segment == node.segment ? before : kAlone;
  }

  void join_kernels() {
    enum class Place : uint8_t { kLast, kAfterHoldUp, kBeforeHoldUp };
    std::vector<Place> places(joins_.size(), Place::kLast);
    for (size_t i = joins_.size(); i-- > 0;) {
      const Node& node = program_.nodes[i];
      const uint32_t before = node.stream == kHostStream ? kAlone : joinable_with(i);
      if (before == kAlone) continue;
      const bool is_held_up = node.waited_for_host && places[i] != Place::kBeforeHoldUp;
      places[before] =
          is_held_up || places[i] == Place::kBeforeHoldUp ? Place::kBeforeHoldUp : Place::kAfterHoldUp;
      if (is_held_up || places[i] == Place::kLast) continue;
      joins_[i] = before;
      for (const Dependency& launch : program_.dependencies_of(i)) {
        if (launch.node != before) --dependents_[launch.node];
      }
    }
  }

  void join_host_work() {
    for (size_t i = 0; i < joins_.size(); ++i) {
      if (program_.nodes[i].stream == kHostStream) joins_[i] = joinable_with(i);
    }
  }

  const Program& program_;
  std::vector<uint32_t> joins_;  // the earlier node that each becomes a part of
  std::vector<uint32_t> dependents_;
};

}  // namespace

Program coarsen(const Program& program) { return Coarsener(program).coarsen(); }

}  // namespace lockstep::whatif
