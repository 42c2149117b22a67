#include "probes/mpi_tuner/team.h"

#include <optional>

#include "probes/mpi_tuner/gate.h"
#include "probes/mpi_tuner/variables.h"

namespace lockstep::probes::mpi_tuner {
namespace {

// Another launch may have no tuner, and would never answer.
bool has_strangers(MPI_Comm comm) {
  MPI_Group members{};
  MPI_Group world{};
  MPI_Group strangers{};
  int count = 0;
  PMPI(Comm_group)(comm, &members);
  PMPI(Comm_group)(MPI_COMM_WORLD, &world);
  PMPI(Group_difference)(members, world, &strangers);
  PMPI(Group_size)(strangers, &count);
  for (MPI_Group* group : {&members, &world, &strangers}) PMPI(Group_free)(group);
  return count > 0;
}

int count_hosts(MPI_Comm comm) {
  MPI_Comm host{};
  int place = 0;
  PMPI(Comm_split_type)(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  PMPI(Comm_rank)(host, &place);
  PMPI(Comm_free)(&host);
  int hosts = place == 0 ? 1 : 0;
  PMPI(Allreduce)(MPI_IN_PLACE, &hosts, 1, MPI_INT, MPI_SUM, comm);
  return hosts;
}

uint64_t new_id() {
  static constinit std::atomic<uint32_t> teams;
  int rank = 0;
  PMPI(Comm_rank)(MPI_COMM_WORLD, &rank);
  return (static_cast<uint64_t>(rank) << 32) | teams++;
}

}  // namespace

std::unique_ptr<Team> Team::of(MPI_Comm parent) {
  int is_inter = 0;
  PMPI(Comm_test_inter)(parent, &is_inter);
  if (is_inter != 0 || has_strangers(parent)) return nullptr;

  std::unique_ptr<Team> team;
  gate.enter();
  // A duplicate would run the copy callbacks of the program's attributes.
  if (MPI_Comm own{}; PMPI(Comm_split)(parent, 0, 0, &own) == MPI_SUCCESS) {
    // Members that have failed to agree cannot go on.
    PMPI(Comm_set_errhandler)(own, MPI_ERRORS_ARE_FATAL);
    team = std::make_unique<Team>();
    team->own_.reset(own);
    PMPI(Comm_rank)(own, &team->place_);
    PMPI(Comm_size)(own, &team->ranks_);
    team->hosts_ = count_hosts(own);
    team->id_ = new_id();
  }
  gate.leave();
  return team;
}

OwnCommunicator Team::duplicate(const Collective& collective, const Method& method) const {
  meet();
  const bool has_closed = gate.try_to_close();
  std::optional<Forcing> forcing;
  if (has_closed) forcing.emplace(collective, method);
  OwnCommunicator made;
  if (all_say(forcing && forcing->has_worked())) {
    // Open MPI may run out of communicators. The new one inherits this handler.
    PMPI(Comm_set_errhandler)(own_.get(), MPI_ERRORS_RETURN);
    if (MPI_Comm comm{}; PMPI(Comm_dup)(own_.get(), &comm) == MPI_SUCCESS) made.reset(comm);
    PMPI(Comm_set_errhandler)(own_.get(), MPI_ERRORS_ARE_FATAL);
  }
  forcing.reset();
  if (has_closed) gate.open();
  return all_say(made != nullptr) ? std::move(made) : nullptr;
}

void Team::meet() const { PMPI(Barrier)(own_.get()); }

void Team::gather_greatest(std::span<int64_t> values) const {
  PMPI(Reduce)(is_leader() ? MPI_IN_PLACE : values.data(), is_leader() ? values.data() : nullptr,
               static_cast<int>(values.size()), MPI_INT64_T, MPI_MAX, 0, own_.get());
}

void Team::announce(std::span<std::byte> bytes) const {
  PMPI(Bcast)(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, 0, own_.get());
}

bool Team::all_say(bool yes) const {
  int answer = yes ? 1 : 0;
  PMPI(Allreduce)(MPI_IN_PLACE, &answer, 1, MPI_INT, MPI_MIN, own_.get());
  return answer == 1;
}

}  // namespace lockstep::probes::mpi_tuner
