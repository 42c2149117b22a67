#include "probes/nccl/identity.h"

#include <array>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <string_view>

#include "probes/launch.h"
#include "probes/probe.h"

namespace lockstep::probes::nccl {
namespace {

using Name = std::array<char, 128>;

Name name_rendezvous() {
  Name name{};
  std::snprintf(name.data(), name.size(), "%s:%s", first_set({"MASTER_ADDR"}, ""),
                first_set({"MASTER_PORT"}, ""));
  return name;
}

Name name_launch() {
  Name name{};
  std::snprintf(name.data(), name.size(), "%s", launch_name());
  return name;
}

struct Launcher {
  const char* rank;
  const char* world_size;
  Name (*name)();
};

// The innermost first: torchrun and mpirun both pass on the variables of the Slurm task that ran them.
constexpr auto kLaunchers = std::to_array<Launcher>({
    {"RANK", "WORLD_SIZE", name_rendezvous},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", name_launch},
    {"PMI_RANK", "PMI_SIZE", name_launch},
    {"SLURM_PROCID", "SLURM_NTASKS", name_launch},
});

// Negative if it holds no number.
int number_in(const char* variable) {
  const std::string_view text = first_set({variable}, "");
  int number = -1;
  return std::from_chars(text.begin(), text.end(), number).ptr == text.end() ? number : -1;
}

}  // namespace

bool open_ring(uint64_t communicator_id, int size, int place) {
  for (const Launcher& launcher : kLaunchers) {
    const int rank = number_in(launcher.rank);
    const int world_size = number_in(launcher.world_size);
    // A world smaller than the communicator is that of a launcher which started only the ranks' parents.
    if (rank >= 0 && rank < world_size && size <= world_size)
      return lockstep_probe_open(rank, world_size, launcher.name().data()) != 0;
  }
  Name name{};
  std::snprintf(name.data(), name.size(), "%" PRIx64, communicator_id);
  return lockstep_probe_open(place, size, name.data()) != 0;
}

}  // namespace lockstep::probes::nccl
