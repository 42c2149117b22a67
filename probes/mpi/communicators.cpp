#include "probes/mpi/communicators.h"

#include <mutex>
#include <numeric>
#include <optional>
#include <span>

#include "probes/mpi/handle_table.h"
#include "probes/probe.h"
#include "probes/ring/layout.h"

namespace lockstep::probes::mpi {
namespace {

constexpr uint64_t kWorldId = 0x4d'50'49;  // "MPI"
constexpr Communicator kUnknown{.group = kUnknownGroup};
constexpr Communicator kAlone{.group = kIgnoredGroup};

constinit HandleTable<MPI_Comm, Communicator, 4 * kGroupRows> communicators;

// SplitMix64's finalizer.
uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) + 0x9e37'79b9'7f4a'7c15;
  hash = (hash ^ (hash >> 30)) * 0xbf58'476d'1ce4'e5b9;
  hash = (hash ^ (hash >> 27)) * 0x94d0'49bb'1331'11eb;
  return hash ^ (hash >> 31);
}

// None if a member belongs to another job, as after MPI_Comm_spawn.
std::optional<uint64_t> mix_world_ranks(uint64_t hash, MPI_Group members, int size) {
  constexpr int kAtOnce = 256;
  std::array<int, kAtOnce> places{};
  std::array<int, kAtOnce> ranks{};
  MPI_Group world{};
  PMPI(Comm_group)(MPI_COMM_WORLD, &world);
  bool has_stranger = false;
  for (int first = 0; first < size; first += kAtOnce) {
    const int count = std::min(kAtOnce, size - first);
    std::iota(places.begin(), places.end(), first);
    PMPI(Group_translate_ranks)(members, count, places.data(), world, ranks.data());
    for (const int rank : std::span(ranks).first(count)) {
      has_stranger |= rank == MPI_UNDEFINED;
      hash = mix(hash, rank);
    }
  }
  PMPI(Group_free)(&world);
  return has_stranger ? std::nullopt : std::optional(hash);
}

// How often this was called with the same lineage before. It forgets only once the ring has no rows left.
uint64_t count_earlier(uint64_t lineage) {
  static constinit std::mutex mutex;
  static constinit std::array<uint64_t, kGroupRows> lineages{};
  static constinit size_t used = 0;
  const std::scoped_lock lock(mutex);
  const auto earlier = std::count(lineages.begin(), lineages.begin() + used, lineage);
  if (used < lineages.size()) lineages[used++] = lineage;
  return earlier;
}

Communicator join_as(uint64_t id, const char* name, int size, int place) {
  return {id, lockstep_probe_join(id, name, size, place, kLockstepMpi), size, place};
}

}  // namespace

void join_world(int rank, int size) {
  remember(MPI_COMM_WORLD, join_as(kWorldId, "0", size, rank));
  remember(MPI_COMM_SELF, kAlone);
}

Communicator join(MPI_Comm parent, MPI_Group members, int tag) {
  if (members == MPI_GROUP_NULL) return kAlone;
  int size = 0;
  int place = MPI_UNDEFINED;
  PMPI(Group_size)(members, &size);
  PMPI(Group_rank)(members, &place);
  if (size < 2 || place == MPI_UNDEFINED) return kAlone;
  const auto lineage = mix_world_ranks(mix(look_up(parent).id, tag), members, size);
  return lineage ? join_as(mix(*lineage, count_earlier(*lineage)), "", size, place) : kUnknown;
}

Communicator join_like(MPI_Comm parent, MPI_Comm model) {
  int is_inter = 0;
  PMPI(Comm_test_inter)(model, &is_inter);
  if (is_inter != 0) return kUnknown;
  MPI_Group members{};
  PMPI(Comm_group)(model, &members);
  const Communicator joined = join(parent, members);
  PMPI(Group_free)(&members);
  return joined;
}

void remember(MPI_Comm handle, const Communicator& communicator) {
  leave(handle);  // in case its last bearer was freed unseen
  if (communicator.group != kUnknownGroup) communicators.insert(handle, communicator);
}

void leave(MPI_Comm handle) {
  if (Communicator* held = communicators.hold(handle)) {
    lockstep_probe_leave(held->group);
    communicators.erase(held);
  }
}

Communicator look_up(MPI_Comm handle) {
  const Communicator* known = communicators.find(handle);
  return known != nullptr ? *known : kUnknown;
}

}  // namespace lockstep::probes::mpi
