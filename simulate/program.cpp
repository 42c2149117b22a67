#include "simulate/program.h"

#include <algorithm>
#include <cmath>

namespace lockstep::simulate {
namespace {

using namespace std::chrono_literals;

// What an H100 sustains.
constexpr double kFlopsPerSecond = 600e12;
constexpr double kMemoryBytesPerSecond = 2.6e12;
constexpr Nanos kShortestKernel = 2us;

// The host's time in Python, the dispatcher and the driver.
constexpr Nanos kKernelLaunch = 22us;
constexpr Nanos kCallLaunch = 70us;
constexpr Nanos kEnqueueTime = 30us;
constexpr Nanos kGraphLaunch = 60us;
constexpr Nanos kSynchronizeTime = 12us;

constexpr int kNcclChannels = 16;

}  // namespace

Work Work::matmul(double rows, double inner, double columns) {
  return {.flops = 2 * rows * inner * columns,
          .bytes = 2 * (rows * inner + inner * columns + rows * columns),
          .blocks = std::ceil(rows / 128) * std::ceil(columns / 256)};
}

Work Work::elementwise(double elements) { return {.bytes = 4 * elements, .blocks = elements / 1024}; }

ProgramBuilder::ProgramBuilder(const Layout& layout, Rank rank) : layout_(layout), rank_(rank) {
  program_.streams.emplace_back();
}

void ProgramBuilder::begin_graph() {
  append({.action = Action::kLaunchGraph, .host_time = kGraphLaunch});
  in_graph_ = true;
}

void ProgramBuilder::load(Nanos time) {
  append({.action = Action::kLoad, .op = &operators::kLoader, .host_time = time});
}

void ProgramBuilder::work(const Operator& op, Nanos time) {
  append({.action = Action::kWork, .op = &op, .host_time = time});
}

void ProgramBuilder::kernel(const Operator& op, Work work) {
  const double seconds = std::max(work.flops / kFlopsPerSecond, work.bytes / kMemoryBytesPerSecond);
  program_.streams[kComputeStream].push_back(
      append({.action = Action::kKernel,
              .grid = static_cast<int>(std::clamp(work.blocks, 1.0, 2e9)),
              .op = &op,
              .host_time = kKernelLaunch,
              .kernel_time = kShortestKernel + scaled(1s, seconds)}));
}

void ProgramBuilder::synchronize(const Operator& op) {
  append({.action = Action::kSynchronize,
          .after = last_on_compute_stream(),
          .op = &op,
          .host_time = kSynchronizeTime});
}

void ProgramBuilder::enqueue(Call call) {
  // It has the number of the batch that follows.
  call.ordinal = program_.calls_on_axis[static_cast<size_t>(call.axis)];
  append({.action = Action::kEnqueue, .call = add_call(std::move(call)), .host_time = kEnqueueTime});
}

int ProgramBuilder::start(Call call) {
  if (layout_.group(rank_, call.axis).members.size() == 1) return kNone;
  const bool custom = call.verb == Verb::kCustomAllReduce;
  call.link = call.peer ? layout_.link_between(rank_, *call.peer) : layout_.link_of(rank_, call.axis);
  if (!custom) call.ordinal = program_.calls_on_axis[static_cast<size_t>(call.axis)]++;
  const uint8_t stream = custom ? kComputeStream : stream_for(call);
  const int blocks = static_cast<int>(std::clamp<int64_t>(call.elements_in / 4096, 1, kNcclChannels));
  const int index = append({.action = Action::kCall,
                            .stream = stream,
                            .after = last_on_compute_stream(),
                            .call = add_call(std::move(call)),
                            .grid = blocks,
                            .op = custom ? &operators::kCustomAllReduce : nullptr,
                            .host_time = custom ? kKernelLaunch : kCallLaunch});
  program_.streams[stream].push_back(index);
  return index;
}

void ProgramBuilder::wait(int started) {
  if (started == kNone || program_.instructions[started].stream == kComputeStream) return;
  program_.streams[kComputeStream].push_back(append({.action = Action::kStreamWait, .after = started}));
}

int ProgramBuilder::append(Instruction instruction) {
  instruction.step = step_;
  instruction.in_backward = in_backward_;
  instruction.in_graph = in_graph_;
  if (in_graph_) instruction.host_time = {};
  program_.instructions.push_back(instruction);
  return static_cast<int>(program_.instructions.size()) - 1;
}

int ProgramBuilder::add_call(Call call) {
  program_.calls.push_back(std::move(call));
  return static_cast<int>(program_.calls.size()) - 1;
}

uint8_t ProgramBuilder::stream_for(const Call& call) {
  // A lone send or receive gets a communicator for its pair; a batch uses that of the whole group.
  const LinkId owner = call.verb == Verb::kCoalesced ? layout_.link_of(rank_, call.axis) : call.link;
  const auto position = std::ranges::find(stream_owners_, owner) - stream_owners_.begin();
  if (position == std::ssize(stream_owners_)) {
    stream_owners_.push_back(owner);
    program_.streams.emplace_back();
  }
  return static_cast<uint8_t>(position + 1);
}

int ProgramBuilder::last_on_compute_stream() const {
  const std::vector<int>& stream = program_.streams[kComputeStream];
  return stream.empty() ? kNone : stream.back();
}

}  // namespace lockstep::simulate
