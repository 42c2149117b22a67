#pragma once

#include <span>
#include <vector>

#include "core/communication.h"
#include "core/intervals.h"

// One rank's step as a graph of what waits for what. Its nodes have no instants and no waiting: those come
// out of the replay.
namespace lockstep::whatif {

// kIdle is time between a node's last dependency and its start, for which the trace shows no cause.
enum class Activity : uint8_t { kCompute, kCopy, kHost, kLoader, kTransfer, kIdle };
constexpr auto spellings(Activity) {
  return spelled("compute", "copy", "host", "loader", "transfer", "idle");
}

using NameHash = Id<struct NameHashTag, uint64_t>;

constexpr uint16_t kHostStream = 0;

// It starts `delay` after the last of its dependencies has ended.
struct Node {
  Nanos delay{};
  Nanos duration{};  // 0 for a call, whose time is in its Part
  NameHash name;
  uint32_t dependencies_end = 0;  // in Program::dependencies; they begin where the last node's end
  uint32_t segment = 0;           // how many calls the rank has issued before it; so, of a call, its Part
  uint16_t stream = kHostStream;
  Activity activity = Activity::kHost;
  bool waited_for_host = false;  // in the recording, its launch was its last dependency

  void serialize(auto& archive) {
    archive(delay, duration, name, dependencies_end, segment, stream, activity, waited_for_host);
  }
};

// A step is replayed over and over, so a stream's first node waits for its last, of the step before.
struct Dependency {
  uint32_t node = 0;
  bool of_earlier_step = false;

  auto operator<=>(const Dependency&) const = default;
  void serialize(auto& archive) { archive(node, of_earlier_step); }
};

// The rank's part in a collective or a message.
struct Part {
  Interval span;  // as recorded
  Nanos wait{};   // its first part, for members that have a trace
  CollectiveKey key = kUnmatched;
  ByteCount size = kUnknownSize;  // of the rank's input
  uint32_t call = 0;              // in the rank's Timeline
  int32_t group = -1;             // a row of Program::groups
  int32_t group_size = 0;         // 0 if not known
  TraceRank peer = kNoRank;
  Op op = Op::kOther;
  bool left_early = false;  // it ended before the last member came, as a buffered send does

  void serialize(auto& archive) {
    archive(span, wait, key, size, call, group, group_size, peer, op, left_early);
  }
};

struct Program {
  TraceRank rank;
  StepId step;    // invalid if the whole capture stands in for one
  Interval mark;  // as recorded, as is the work that it launched
  Interval work;
  Nanos start{};  // of the mark, on the clock of all ranks
  bool on_device = false;
  bool repeats = true;      // false if its capture is too short to have left the profiler's start behind
  std::vector<Node> nodes;  // each after those of its own step that it depends on
  std::vector<Dependency> dependencies;
  std::vector<Nanos> earlier_ends;  // of each stream's work from before the step, since its start
  std::vector<Part> parts;          // in order of issue
  std::vector<RankSet> groups;      // the members, of those that are known

  [[nodiscard]] std::span<const Dependency> dependencies_of(size_t node) const {
    const uint32_t begin = node == 0 ? 0 : nodes[node - 1].dependencies_end;
    return std::span(dependencies).subspan(begin, nodes[node].dependencies_end - begin);
  }
  void serialize(auto& archive) {
    archive(rank, step, mark, work, start, on_device, repeats, nodes, dependencies, earlier_ends, parts,
            groups);
  }
};

}  // namespace lockstep::whatif
