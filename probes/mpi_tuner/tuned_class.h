#pragma once

#include "probes/mpi_tuner/leader.h"
#include "probes/mpi_tuner/menu.h"
#include "probes/mpi_tuner/team.h"

namespace lockstep::probes::mpi_tuner {

// One member's part in tuning one collective, at one size, in one communicator.
//
// MPI makes all members call a communicator's collectives in the same order, so they agree by counting. After
// a round's last call they send their timings to the leader and wait for its next order. No member can run
// ahead with an old one.
class TunedClass {
 public:
  // Collective. The team must outlive it.
  TunedClass(const Team& team, const Collective& collective, int size_class);
  TunedClass(const TunedClass&) = delete;
  TunedClass& operator=(const TunedClass&) = delete;
  ~TunedClass() { finish(); }

  // Where the call is to run; null for the program's own communicator.
  MPI_Comm begin_call(int64_t bytes);
  void end_call();

  // Writes the last report. No call may follow.
  void finish() { release_leader(std::move(leader_)); }

 private:
  struct Candidate {
    tuner::Setting setting;
    OwnCommunicator comm;  // null for the default
  };

  void agree();
  [[nodiscard]] std::vector<tuner::Timing> timings() const;
  void prepare_candidates();

  const Team& team_;
  const Collective& collective_;
  Menu menu_;
  std::unique_ptr<Leader> leader_;

  Order order_;
  std::array<Candidate, 2> candidates_;  // the holder and the challenger
  bool has_candidates_ = true;           // if not, the default stands in and the timings mean nothing
  bool is_resting_ = false;              // in the call under way

  std::vector<int64_t> bytes_;      // of the round's calls so far
  std::vector<int64_t> stamps_ns_;  // their starts and ends, in turn
  int64_t overhead_ns_ = 0;         // since the last timings were sent
};

}  // namespace lockstep::probes::mpi_tuner
