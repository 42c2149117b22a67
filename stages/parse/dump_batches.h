#pragma once

#include <map>
#include <set>
#include <span>
#include <vector>

#include "core/records.h"

namespace lockstep::parse {

// Works out the states of the coalesced calls in a Flight Recorder dump. Their own entries never change. A
// *marker* follows each batch and has the state of all its calls, but a dump may leave it out.
class DumpBatches {
 public:
  // `record` has to outlive it, and gets its calls in order.
  explicit DumpBatches(RankRecord& record) : record_(record) {}

  // Gives the record's last calls the state of their marker. False if the ring no longer holds them.
  bool close(const RecordedCall& marker);
  // How many have closed a batch.
  [[nodiscard]] int64_t markers() const { return std::ssize(marked_ends_); }

  // The number of the call that ended last in a row of the record's groups, by the dump's status.
  void note_completed(int32_t group, int64_t sequence) { completed_[group] = sequence; }

  // Call it last. A dump of only the unfinished work keeps the calls of a finished batch, and leaves out
  // their marker. That shows as a gap after them; if the dump ends with them, the status decides.
  void close_unmarked(bool only_unfinished);

 private:
  using Batch = std::span<RecordedCall>;

  [[nodiscard]] size_t batch_before(size_t end, size_t limit) const;
  [[nodiscard]] int64_t completed_in(int32_t group) const;
  [[nodiscard]] bool is_beyond_collectives(int32_t group) const;
  [[nodiscard]] std::vector<Batch> unmarked_batches() const;
  [[nodiscard]] std::set<int32_t> batching_groups(std::span<const Batch> unmarked) const;

  RankRecord& record_;
  std::vector<size_t> marked_ends_;  // in the record's calls
  std::map<int32_t, int64_t> completed_;
};

}  // namespace lockstep::parse
