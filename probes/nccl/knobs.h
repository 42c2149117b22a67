#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "probes/tuner/space.h"

// The settings of NCCL's that are tuned.
//
// Of its algorithms, only tree, ring and PAT are ever chosen. Whether NCCL offers them follows from the
// communicator, the function, the datatype and the reduction, which all members share, and it lowers their
// channels to its own maximum. NVLS and CollNet run where they are the default and stay unbeaten.
namespace lockstep::probes::nccl {

// An algorithm and a protocol, by NCCL's numbers.
struct Cell {
  int algorithm = 0;
  int protocol = 0;

  bool operator==(const Cell&) const = default;
};

struct Choice {
  Cell cell;
  int channels = 0;
  size_t chunk_bytes = 0;  // 0 leaves it to NCCL
};

// NCCL's estimates for one query. It takes the lowest that is not negative.
class Costs {
 public:
  Costs(std::span<float> cells, int protocols) : cells_(cells), protocols_(protocols) {}

  [[nodiscard]] bool allows(Cell cell) const;
  // A bit for each cell that the knobs can name.
  [[nodiscard]] uint32_t allowed_cells() const;
  // One that it allows.
  void choose(Cell cell);

 private:
  [[nodiscard]] float cost_of(Cell cell) const;

  std::span<float> cells_;
  int protocols_;
};

tuner::Space space_of(uint32_t allowed_cells, bool has_chunks);
// Nothing for the default.
std::optional<Choice> choice_of(const tuner::Setting& setting);
// By the profiler's names. Nothing for one that the knobs cannot name.
std::optional<Cell> cell_named(std::string_view algorithm, std::string_view protocol);

}  // namespace lockstep::probes::nccl
