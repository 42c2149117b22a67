#pragma once

#include <memory>
#include <mutex>

#include "probes/nccl/interface.h"
#include "probes/nccl/knobs.h"
#include "probes/nccl/tuned_class.h"

namespace lockstep::probes::nccl {

// Answers NCCL's queries for one communicator, and finds out which tasks they became.
//
// An answer depends only on the queries so far and on the agreed plans. It never depends on whether a buffer
// is registered, nor on the profiler's events, which may come late or not at all.
class TunedGroup {
 public:
  struct Shape {
    uint64_t id = 0;
    int size = 0;
    int place = 0;
    int nodes = 0;
  };
  struct Measurement {
    size_t class_index = 0;
    agreement::Sample sample;
  };

  explicit TunedGroup(const Shape& shape);

  [[nodiscard]] const Shape& shape() const { return shape_; }

  // The tuner's part, on one thread at a time.
  void allow_chunks() { has_chunks_ = true; }
  // Nothing leaves the call to NCCL.
  std::optional<Choice> choose(int function, size_t bytes, const Costs& costs) noexcept;
  // 0 leaves it to NCCL.
  [[nodiscard]] size_t chunk_bytes(int function, Cell cell) const;
  void flush_reports();

  // The profiler's part, on any thread. Neither waits for the file system.
  // Returns the measurement to be made of a task, if it is the very call that was planned.
  std::optional<Measurement> recognize(const CollectiveEvent& event, int64_t bytes);
  void deliver(const Measurement& measurement);

 private:
  static constexpr size_t kFunctionCount = 5;
  static constexpr size_t kSizeClasses = 64;

  struct Asked {
    int queries = 0;  // since the function's last task
    std::optional<Measurement> wanted;
    std::optional<Cell> cell;
  };

  TunedClass* class_at(size_t index, const Costs& costs) noexcept;
  void record_delivered();

  Shape shape_;
  bool has_chunks_ = false;
  // Null for one that could not be made. It is not tried again, since its calls would be counted from there.
  std::array<std::optional<std::unique_ptr<TunedClass>>, kFunctionCount * kSizeClasses> classes_;
  std::array<std::optional<Choice>, kFunctionCount> last_choices_;

  std::mutex mutex_;  // for what follows
  std::array<Asked, kFunctionCount> asked_;
  std::vector<Measurement> delivered_;
};

// NCCL tells a tuner neither its rank nor, in version 4, its communicator. But it tells the profiler, just
// before and on the same thread, so the profiler leaves the group here.
std::shared_ptr<TunedGroup>& group_being_made();

}  // namespace lockstep::probes::nccl
