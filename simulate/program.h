#pragma once

#include <array>
#include <optional>
#include <vector>

#include "simulate/conditions.h"
#include "simulate/layout.h"
#include "simulate/operators.h"

// What one rank's host does, in order, with the times that it would take without noise or waiting.
namespace lockstep::simulate {

enum class Verb { kAllReduce, kAllGather, kAllToAll, kSend, kReceive, kCoalesced, kCustomAllReduce };

enum class Element { kBFloat16, kFloat };

struct Call {
  Verb verb = Verb::kAllReduce;
  Axis axis = Axis::kWorld;
  int64_t elements_in = 0;
  int64_t elements_out = 0;
  Element element = Element::kBFloat16;
  std::optional<Rank> peer;
  std::vector<int> rows_in, rows_out;  // of an all-to-all, for each member
  LinkId link;
  int ordinal = 0;  // among this program's calls on the axis
};

enum class Action : uint8_t {
  kWork,         // on the host alone
  kLoad,         // waits for the data loader
  kKernel,       // launches a kernel that computes
  kCall,         // launches a kernel that communicates
  kEnqueue,      // adds a send or a receive to a batch, and launches nothing
  kLaunchGraph,  // launches the instructions that follow with `in_graph`
  kStreamWait,   // holds the stream until `after` has ended
  kSynchronize,  // holds the host until `after` has ended
};

inline constexpr int kNone = -1;
inline constexpr uint8_t kComputeStream = 0;

struct Instruction {
  Action action = Action::kWork;
  uint8_t stream = kComputeStream;
  bool in_backward = false;  // autograd has a thread of its own, while the main thread waits
  bool in_graph = false;
  Step step;
  int after = kNone;  // an earlier instruction, which must first end on the device
  int call = kNone;
  int grid = 0;
  const Operator* op = nullptr;
  Nanos host_time{};
  Nanos kernel_time{};
};

struct Program {
  std::vector<Instruction> instructions;
  std::vector<Call> calls;
  std::vector<std::vector<int>> streams;  // the instructions that each runs
  std::array<int, kAxes> calls_on_axis{};
};

// The size of a kernel. Its time follows from the device's peak rates.
struct Work {
  double flops = 0;
  double bytes = 0;
  double blocks = 1;

  static Work matmul(double rows, double inner, double columns);
  static Work elementwise(double elements);
};

// Appends to a program as PyTorch would: each group has a stream, which waits for the compute stream.
class ProgramBuilder {
 public:
  ProgramBuilder(const Layout& layout, Rank rank);

  void begin_step(Step step) { step_ = step; }
  void set_backward(bool in_backward) { in_backward_ = in_backward; }
  void begin_graph();
  void end_graph() { in_graph_ = false; }

  void load(Nanos time);
  void work(const Operator& op, Nanos time);
  void kernel(const Operator& op, Work work);
  void synchronize(const Operator& op);
  void enqueue(Call call);
  // Returns the instruction to wait for, or kNone if the rank is alone in its group.
  [[nodiscard]] int start(Call call);
  void wait(int started);
  void call(Call call) { wait(start(std::move(call))); }

  Program finish() && { return std::move(program_); }

 private:
  int append(Instruction instruction);
  int add_call(Call call);
  uint8_t stream_for(const Call& call);
  [[nodiscard]] int last_on_compute_stream() const;

  const Layout& layout_;
  Rank rank_;
  Program program_;
  std::vector<LinkId> stream_owners_;  // of the streams after the compute stream
  Step step_;
  bool in_backward_ = false;
  bool in_graph_ = false;
};

// Wider models are cut into more shards.
inline int hidden_size(const Job& job) { return job.tensor <= 2 ? 4096 : 8192; }

Program training_program(const Layout& layout, const Conditions& conditions, Rank rank);
Program serving_program(const Layout& layout, Steps steps, Rank rank);

}  // namespace lockstep::simulate
