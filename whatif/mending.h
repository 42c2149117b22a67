#pragma once

#include <map>

#include "whatif/replay.h"

// Changes that bring slow parts of a step to the level of their like.
namespace lockstep::whatif {

// Of each rank that is in a pipeline.
using Stages = std::map<TraceRank, int32_t>;

// Between any two of its calls, each of the `ranks` then computes, launches and loads for as long as the
// median of its peers: the other ranks of its stage that make the same calls. Returns those that have no
// peer.
std::vector<TraceRank> mend_ranks(const Graph& graph, const RankSet& ranks, const Stages& stages,
                                  Timing& timing);

// No transfer of the `ranks` then takes longer than the median of like ones without them; without `ranks`, no
// transfer longer than the median of its like.
void mend_transfers(const Graph& graph, const RankSet& ranks, Timing& timing);

// Every rank then computes for as long as the mean of all.
void even_out_stages(const Graph& graph, Timing& timing);

// The mean time of each kind of computation, and the median of each kind of transfer, over all ranks and
// steps.
class Balance {
 public:
  explicit Balance(std::span<const Graph> graphs);

  // To one of those graphs.
  void apply(const Graph& graph, Timing& timing) const;

 private:
  std::map<uint64_t, Nanos> computations_, transfers_;
};

}  // namespace lockstep::whatif
