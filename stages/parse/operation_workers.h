#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/ids.h"
#include "stages/parse/limits.h"
#include "stages/parse/operation_names.h"
#include "stages/parse/raw_event.h"

namespace lockstep::parse {

// A recorded rank, and its place in the job.
struct Worker {
  TraceRank rank;
  int32_t replica = 0;
  int32_t stage = 0;
  int32_t tensor = 0;
  int32_t context = 0;  // tells apart those that agree in the three above, as when they share a sequence
};

// Who the threads of an operation timeline are. A process is a replica, and a thread's name gives its stage
// and tensor rank. The names come last, so a file that is cut off has only the order of its ranks to go by.
class WorkerLayout {
 public:
  struct Thread {
    int32_t pid = 0;
    int32_t tid = 0;
    bool sends_forward = false;
    bool receives_forward = false;
  };
  struct Plan {
    std::vector<Worker> workers;            // in order of rank
    std::vector<int32_t> worker_of_thread;  // -1 for a thread that cannot be placed
    int32_t world_size = 0;                 // 0 if the file does not show it
  };

  void note_metadata(const RawEvent& event);
  // A row of threads(), or nothing if the event's ids are no numbers.
  std::optional<int32_t> note_operation(const RawEvent& event, OperationMeaning meaning);

  [[nodiscard]] const std::vector<Thread>& threads() const { return threads_; }
  [[nodiscard]] Plan plan() const;

 private:
  using ThreadId = std::pair<int32_t, int32_t>;
  struct Place {
    int32_t stage = 0;
    int32_t tensor = 0;

    bool operator==(const Place&) const = default;
  };

  [[nodiscard]] bool ids_give_ranks() const;
  // Both give one for each thread, with no rank if it has no place.
  [[nodiscard]] std::vector<Worker> place_by_ids() const;
  [[nodiscard]] std::vector<Worker> place_by_names() const;
  [[nodiscard]] int32_t replica_of(int32_t pid) const;

  std::vector<Thread> threads_;
  std::map<ThreadId, int32_t> rows_;
  std::map<ThreadId, Place> places_;
  std::map<int32_t, int32_t> replicas_;  // by pid
  StringBudget budget_ = StringBudget::for_tracks();
};

}  // namespace lockstep::parse
