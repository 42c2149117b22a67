#pragma once

#include <array>
#include <string>

#include "core/communication.h"
#include "core/intervals.h"

// What a probe records of a running rank. Times are since the Unix epoch, on a clock that is never set back.
namespace lockstep {

// Random, and new for each process.
using RingId = Id<struct RingIdTag, uint64_t>;

enum class ElementType : uint8_t {
  kUnknown,
  kInt8,
  kUint8,
  kInt16,
  kUint16,
  kInt32,
  kUint32,
  kInt64,
  kUint64,
  kFloat8,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
};
constexpr auto spellings(ElementType) {
  return spelled("unknown", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64",
                 "float8", "float16", "bfloat16", "float32", "float64");
}

// Through which a probe sees a group's calls.
enum class Library : uint8_t { kMpi, kNccl, kTorchOnHost, kTorchOnDevice };
constexpr auto spellings(Library) { return spelled("mpi", "nccl", "torch_on_host", "torch_on_device"); }

struct ProbedRank {
  RingId ring;
  std::string job;     // the scheduler's id or the user's name for it; may be empty
  std::string launch;  // tells apart the starts of one job
  std::string host;
  TraceRank rank;
  int32_t world_size = 0;

  bool operator==(const ProbedRank&) const = default;
};

// The most groups that one process records.
constexpr size_t kMostProbedGroups = 4096;

// A group as one member knows it. None knows the others.
struct ProbedGroup {
  uint16_t row = 0;  // by which the rank's calls name it
  uint64_t id = 0;   // the same on all members
  std::string name;  // may be empty
  int32_t size = 0;
  int32_t place = 0;
  Library library = Library::kMpi;
  int64_t entered = 0;  // collectives so far, recorded or not
};

// Sent and stored as it lies in memory.
struct ProbedCall {
  static constexpr uint8_t kUneven = 2;    // members' sizes differ by design
  static constexpr uint8_t kQueued = 4;    // it is a device's, which has not started it
  static constexpr uint8_t kAfterGap = 8;  // records were dropped just before this one

  int64_t position = 0;  // among all of the rank's calls, in order of entry, from 0
  int64_t sequence = 0;  // among the group's collectives, from 1; 0 for a send or receive
  Nanos start{};
  Nanos awaited{};  // since when the rank waited for it; 0 if it did not
  Nanos end{};      // 0 while it is in flight
  ByteCount size = kUnknownSize;
  int32_t step = 0;    // how many the job had marked; it need not mark any
  int32_t peer = -1;   // the other end or the root, as a place in the group
  uint16_t group = 0;  // a ProbedGroup::row
  Op op = Op::kOther;
  ElementType type = ElementType::kUnknown;
  uint8_t flags = 0;
  std::array<uint8_t, 3> unused{};

  [[nodiscard]] bool has(uint8_t flag) const { return (flags & flag) != 0; }
};
static_assert(sizeof(ProbedCall) == 64 && std::has_unique_object_representations_v<ProbedCall>);

// Whether its numbers are within the ranges that later stages index and compute with. They come from other
// processes and from files. A call has to fit its group.
bool is_sound(const ProbedRank& rank);
bool is_sound(const ProbedGroup& group);
bool is_sound(const ProbedCall& call, const ProbedGroup& group);

}  // namespace lockstep
