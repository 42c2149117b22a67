#pragma once

#include <span>
#include <vector>

#include "whatif/program.h"
#include "whatif/seating.h"

namespace lockstep::whatif {

// One step of all ranks that have a trace, with their calls joined into transfers. Nodes are numbered through
// all programs, in order of rank.
class Graph {
 public:
  struct Member {
    uint32_t node = 0;
    uint32_t program = 0;
    Nanos time{};    // of its transfer, on links that it had to itself
    Nanos unseen{};  // what it seems to have waited for members without a trace
    bool waits = true;
    bool sends = true;
  };

  struct Transfer {
    uint32_t members_end = 0;
    uint32_t group = 0;             // a row of groups()
    ByteCount size = kUnknownSize;  // as in Message
    NameHash name;
    Op op = Op::kOther;
    bool is_whole = false;  // all members have a trace; otherwise it takes no part in sharing links
  };

  static constexpr uint32_t kNoTransfer = UINT32_MAX;

  // The `programs` are in order of rank.
  Graph(std::vector<Program> programs, const Seating& seating, int32_t world_size);

  [[nodiscard]] std::span<const Program> programs() const { return programs_; }
  [[nodiscard]] size_t size() const { return first_nodes_.back(); }
  [[nodiscard]] uint32_t first_node(size_t program) const { return first_nodes_[program]; }
  [[nodiscard]] size_t program_of(uint32_t node) const;

  [[nodiscard]] std::span<const Transfer> transfers() const { return transfers_; }
  [[nodiscard]] std::span<const Member> members_of(size_t transfer) const {
    const uint32_t begin = transfer == 0 ? 0 : transfers_[transfer - 1].members_end;
    return std::span(members_).subspan(begin, transfers_[transfer].members_end - begin);
  }
  [[nodiscard]] uint32_t transfer_of(uint32_t node) const { return transfer_of_[node]; }
  // The members, with a trace or not. Where the traces do not list them, these are a guess.
  [[nodiscard]] std::span<const RankSet> groups() const { return groups_; }
  [[nodiscard]] std::vector<Shape> shapes(const Seating& seating) const;
  // The median of its members'.
  [[nodiscard]] Nanos time_of(size_t transfer) const;

  // Those of the same step that wait for it.
  [[nodiscard]] std::span<const uint32_t> dependents_of(uint32_t node) const {
    return std::span(dependents_)
        .subspan(first_dependents_[node], first_dependents_[node + 1] - first_dependents_[node]);
  }
  // For each node, how many of the same step it waits for.
  [[nodiscard]] const std::vector<uint32_t>& dependency_counts() const { return dependency_counts_; }
  // Each pair is a node, and one of the step before that it waits for.
  [[nodiscard]] std::span<const std::pair<uint32_t, uint32_t>> carried() const { return carried_; }

 private:
  void link_nodes();
  void join_calls(int32_t world_size);
  void take_out_sharing(const Seating& seating);
  void take_out_unseen_waits();

  std::vector<Program> programs_;
  std::vector<uint32_t> first_nodes_{0};
  std::vector<uint32_t> first_dependents_, dependents_, dependency_counts_;
  std::vector<std::pair<uint32_t, uint32_t>> carried_;
  std::vector<Transfer> transfers_;
  std::vector<Member> members_;
  std::vector<uint32_t> transfer_of_;
  std::vector<RankSet> groups_;
};

}  // namespace lockstep::whatif
