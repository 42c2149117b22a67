#include "probes/nccl/tuned_group.h"

#include <algorithm>
#include <utility>

namespace lockstep::probes::nccl {
namespace {

using agreement::Measure;

struct TunedFunction {
  std::string_view profilers_name;
  const char* operation;
  Measure measure;
};

// By NCCL's numbers. The first member of a chain may leave before the last has come.
constexpr auto kTunedFunctions = std::to_array<TunedFunction>({
    {"Broadcast", "broadcast", Measure::kLongest},
    {"Reduce", "reduce", Measure::kLongest},
    {"AllGather", "all_gather", Measure::kShortest},
    {"ReduceScatter", "reduce_scatter", Measure::kShortest},
    {"AllReduce", "all_reduce", Measure::kShortest},
});

constexpr size_t kMostDelivered = 1024;

}  // namespace

TunedGroup::TunedGroup(const Shape& shape) : shape_(shape) {
  static_assert(kTunedFunctions.size() == kFunctionCount);
  delivered_.reserve(kMostDelivered);
}

std::optional<Choice> TunedGroup::choose(int function, size_t bytes, const Costs& costs) noexcept {
  if (static_cast<size_t>(function) >= kFunctionCount) return std::nullopt;
  record_delivered();
  const tuner::Timing timing{.bytes = static_cast<int64_t>(bytes)};
  const size_t index = (function * kSizeClasses) + tuner::size_class_of(timing.bytes);
  TunedClass* tuned = class_at(index, costs);
  agreement::Turn turn = tuned == nullptr ? agreement::Turn() : tuned->next_turn();

  std::optional<Choice> choice = choice_of(turn.setting);
  if (choice && !costs.allows(choice->cell)) {
    choice.reset();
    turn.is_timed = false;
  }
  last_choices_[function] = choice;

  const std::scoped_lock lock(mutex_);
  Asked& asked = asked_[function];
  asked = {.queries = std::min(asked.queries + 1, 2)};
  if (choice) asked.cell = choice->cell;
  if (turn.is_timed) asked.wanted = {index, {turn.epoch, static_cast<uint32_t>(turn.call), 0, timing}};
  return choice;
}

// NCCL does not say which query a task came from. Of several, the last one's chunk is used, on all members.
size_t TunedGroup::chunk_bytes(int function, Cell cell) const {
  if (static_cast<size_t>(function) >= kFunctionCount) return 0;
  const std::optional<Choice>& choice = last_choices_[function];
  return choice && choice->cell == cell ? choice->chunk_bytes : 0;
}

void TunedGroup::flush_reports() {
  for (const auto& tuned : classes_) {
    if (tuned && *tuned) (*tuned)->flush_report();
  }
}

TunedClass* TunedGroup::class_at(size_t index, const Costs& costs) noexcept try {
  auto& tuned = classes_[index];
  if (!tuned) {
    tuned.emplace();
    const TunedFunction& function = kTunedFunctions[index / kSizeClasses];
    const tuner::CallClass calls{"nccl",      function.operation, static_cast<int>(index % kSizeClasses),
                                 shape_.size, shape_.nodes,       shape_.id};
    *tuned = std::make_unique<TunedClass>(
        TunedClass::Terms{calls, shape_.place, function.measure, costs.allowed_cells(), has_chunks_});
  }
  return tuned->get();
} catch (const std::exception&) {
  return nullptr;
}

std::optional<TunedGroup::Measurement> TunedGroup::recognize(const CollectiveEvent& event, int64_t bytes) {
  if (event.function == nullptr || event.algorithm == nullptr || event.protocol == nullptr)
    return std::nullopt;
  const auto* function = std::ranges::find(kTunedFunctions, event.function, &TunedFunction::profilers_name);
  if (function == kTunedFunctions.end()) return std::nullopt;

  const std::scoped_lock lock(mutex_);
  // A graph's replay has no query, and calls that were grouped have several, or one for the sum of their
  // sizes.
  Asked asked = std::exchange(asked_[function - kTunedFunctions.begin()], {});
  if (asked.queries != 1 || !asked.wanted) return std::nullopt;
  const int64_t shares = function->profilers_name == "AllGather" ? shape_.size : 1;
  if (bytes * shares != asked.wanted->sample.timing.bytes) return std::nullopt;
  if (asked.cell && asked.cell != cell_named(event.algorithm, event.protocol)) return std::nullopt;
  asked.wanted->sample.sequence = event.sequence;
  return asked.wanted;
}

void TunedGroup::deliver(const Measurement& measurement) {
  const std::scoped_lock lock(mutex_);
  if (delivered_.size() < kMostDelivered) delivered_.push_back(measurement);
}

void TunedGroup::record_delivered() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [index, sample] : delivered_) (*classes_[index])->record(sample);
  delivered_.clear();
}

std::shared_ptr<TunedGroup>& group_being_made() {
  thread_local std::shared_ptr<TunedGroup> group;
  return group;
}

}  // namespace lockstep::probes::nccl
