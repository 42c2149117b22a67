#include "probes/mpi_tuner/tuned_class.h"

#include <algorithm>
#include <utility>

#include "probes/system.h"

namespace lockstep::probes::mpi_tuner {
namespace {

double seconds(int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1e9; }

}  // namespace

TunedClass::TunedClass(const Team& team, const Collective& collective, int size_class)
    : team_(team), collective_(collective), menu_(collective, size_class, team.ranks()) {
  if (team.is_leader()) {
    leader_ = hire_leader(tuner::CallClass{std::string(kLibraryName), std::string(collective.operation),
                                           size_class, team.ranks(), team.hosts(), team.id()},
                          menu_.space());
  }
  agree();
}

MPI_Comm TunedClass::begin_call(int64_t bytes) {
  is_resting_ = order_.rest > 0;
  if (is_resting_) return candidates_[0].comm.get();

  const bool challenges = order_.round.challenges_in(static_cast<uint32_t>(bytes_.size()));
  bytes_.push_back(bytes);
  if (team_.hosts() > 1) {
    // Hosts have no clock in common, so they start together.
    const int64_t arrival_ns = now_ns();
    team_.meet();
    overhead_ns_ += now_ns() - arrival_ns;
  }
  stamps_ns_.push_back(now_ns());
  return candidates_[challenges ? 1 : 0].comm.get();
}

void TunedClass::end_call() {
  if (is_resting_) {
    --order_.rest;
    return;
  }
  const int64_t origin_ns = team_.hosts() > 1 ? std::exchange(stamps_ns_.back(), 0) : 0;
  stamps_ns_.push_back(now_ns() - origin_ns);
  if (bytes_.size() == order_.round.calls) agree();
}

void TunedClass::agree() {
  const int64_t start_ns = now_ns();
  // The least of the members' overheads has the least waiting in it.
  stamps_ns_.push_back(-overhead_ns_);
  team_.gather_greatest(stamps_ns_);
  if (leader_) order_ = leader_->decide(timings(), seconds(-stamps_ns_.back()));
  team_.announce(std::as_writable_bytes(std::span(&order_, 1)));
  prepare_candidates();
  bytes_.clear();
  stamps_ns_.clear();
  overhead_ns_ = now_ns() - start_ns;
}

// From the last member's arrival to the last member's end.
std::vector<tuner::Timing> TunedClass::timings() const {
  std::vector<tuner::Timing> timings;
  timings.reserve(bytes_.size());
  for (size_t call = 0; call < bytes_.size(); ++call) {
    const int64_t transfer_ns = stamps_ns_[(2 * call) + 1] - stamps_ns_[2 * call];
    timings.push_back({bytes_[call], has_candidates_ ? seconds(transfer_ns) : 0});
  }
  return timings;
}

void TunedClass::prepare_candidates() {
  std::array<Candidate, 2> old = std::exchange(candidates_, {});
  candidates_[0].setting = order_.round.holder;
  if (order_.round.explores()) candidates_[1].setting = order_.round.challenger;
  has_candidates_ = true;
  for (auto& [setting, comm] : candidates_) {
    if (setting.is_default) continue;
    if (auto* const kept = std::ranges::find(old, setting, &Candidate::setting); kept != old.end())
      comm = std::move(kept->comm);
    if (!comm) comm = team_.duplicate(collective_, menu_.method_of(setting));
    has_candidates_ = has_candidates_ && comm;
  }
}

}  // namespace lockstep::probes::mpi_tuner
