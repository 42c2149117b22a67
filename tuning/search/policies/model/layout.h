#pragma once

#include <array>

#include "tuning/search/space.h"

// What is known of training jobs before any trial: how time and memory scale with the keys whose names are
// familiar. These are textbook laws for a fixed global batch. They only say where to look first, and trials
// overrule them.
namespace lockstep::search {

enum class Role : uint8_t {
  kUnknown,
  kTensor,
  kData,
  kPipeline,
  kExpert,
  kContext,
  kMicroBatch,
  kRecompute,
  kSharding,
  kOverlap,
  kBucket,
};

// By its name, if its choices fit that: "tp", "tensor_model_parallel_size", "micro_batch_size".
Role role_of(const Parameter& parameter);

// The parts of a step. The five in the middle are exposed communication.
enum class Part : uint8_t { kCompute, kTensor, kData, kPipeline, kExpert, kContext, kBubble, kIdle };
constexpr size_t kParts = 8;
constexpr size_t index_of(Part part) { return static_cast<size_t>(part); }
using Parts = std::array<double, kParts>;

// A configuration's settings that have a role.
struct Layout {
  double tensor = 1;
  double data = 1;
  double pipeline = 1;
  double expert = 1;
  double context = 1;
  double micro_batch = 1;
  double recompute = 0;  // the share of the forward pass that is done again
  double sharding = 0;   // ZeRO's stage
  double overlap = 0;    // 1 if gradients are reduced during the backward pass

  [[nodiscard]] double devices() const { return tensor * data * pipeline * context; }
  // On one device, each in a unit of its own.
  [[nodiscard]] double weight_memory() const;
  [[nodiscard]] double activation_memory() const;
};

std::vector<Layout> layouts_of(const std::vector<Config>& configs, const Space& space);

// For each layout, the time of each part, in a common unit. It is 0 where the layout has no such part.
std::vector<Parts> expected_parts(const std::vector<Layout>& layouts);

}  // namespace lockstep::search
