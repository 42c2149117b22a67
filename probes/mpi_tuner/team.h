#pragma once

#include <memory>

#include "probes/mpi/library.h"
#include "probes/mpi_tuner/algorithms.h"

namespace lockstep::probes::mpi_tuner {

struct FreeCommunicator {
  using pointer = MPI_Comm;  // NOLINT(readability-identifier-naming)
  void operator()(MPI_Comm comm) const { PMPI(Comm_free)(&comm); }
};
using OwnCommunicator = std::unique_ptr<MPI_Comm, FreeCommunicator>;

// The members of one of the program's communicators, with a private one to agree on. Whatever takes part of
// this is collective, and is done only inside a collective of the program's, which puts it in order.
class Team {
 public:
  // Null on all members if it is an intercommunicator, or has members that another launch started.
  static std::unique_ptr<Team> of(MPI_Comm parent);

  [[nodiscard]] bool is_leader() const { return place_ == 0; }
  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] int hosts() const { return hosts_; }
  [[nodiscard]] uint64_t id() const { return id_; }  // the leader's counts

  // A communicator that runs the collective by the method, and returns its errors. It is null on all members
  // if any of them cannot make one now.
  [[nodiscard]] OwnCommunicator duplicate(const Collective& collective, const Method& method) const;

  void meet() const;
  // Leaves the leader with the greatest of each.
  void gather_greatest(std::span<int64_t> values) const;
  void announce(std::span<std::byte> bytes) const;

 private:
  [[nodiscard]] bool all_say(bool yes) const;

  OwnCommunicator own_;
  int place_ = 0;
  int ranks_ = 0;
  int hosts_ = 0;
  uint64_t id_ = 0;
};

}  // namespace lockstep::probes::mpi_tuner
