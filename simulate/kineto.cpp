#include "simulate/kineto.h"

#include <algorithm>
#include <array>
#include <span>

#include "simulate/dice.h"
#include "simulate/json_writer.h"

namespace lockstep::simulate {
namespace {

using namespace std::chrono_literals;

// Kineto rounds its time base down to a multiple of 7,889,238 s.
constexpr Nanos kTimeBase = 220 * 7'889'238s;
constexpr Nanos kJobStartAfterBase = 1'000'000s;
constexpr size_t kLongestList = 30;
constexpr size_t kChunkBytes = 128 << 10;
constexpr int kDefaultStream = 7;
constexpr int kFirstNcclStream = 20;

struct Spelling {
  std::string_view op;
  std::string_view collective;
  std::string_view annotation;
  std::string_view kernel;  // between NCCL's prefix and the parameters
};

// In the order of Verb. A custom all-reduce is an operator like any other.
constexpr std::array<Spelling, 6> kSpellings{{
    {"c10d::allreduce_", "allreduce", "nccl:all_reduce", "AllReduce"},
    {"c10d::_allgather_base_", "_allgather_base", "nccl:_all_gather_base", "AllGather_RING_LL"},
    {"c10d::alltoall_base_", "all_to_allv", "nccl:all_to_all", "SendRecv"},
    {"c10d::send", "send", "nccl:send", "SendRecv"},
    {"c10d::recv_", "recv", "nccl:recv", "SendRecv"},
    {"", "", "nccl:coalesced", "SendRecv"},
}};

const Spelling& spelling_of(const Call& call) { return kSpellings.at(static_cast<size_t>(call.verb)); }

std::string nccl_kernel_name(const Call& call, Format format) {
  const bool single = call.element == Element::kFloat;
  std::string name(spelling_of(call).kernel);
  if (format == Format::k2023) {
    if (call.verb == Verb::kAllReduce)
      name += single ? "_RING_LL_Sum_float" : "_RING_LL_Sum___nv_bfloat16";
    else
      name += call.verb == Verb::kAllGather ? "_Sum_int8_t" : "_RING_SIMPLE_Sum_int8_t";
    return "ncclKernel_" + name + "(ncclDevComm*, unsigned long, ncclWork*)";
  }
  if (call.verb == Verb::kAllReduce) name += single ? "_Sum_f32_RING_LL" : "_Sum_bf16_RING_LL";
  return "ncclDevKernel_" + name + "(ncclDevKernelArgsStorage<4096ul>)";
}

// As PyTorch prints a list in an event's arguments.
std::string shortened_list(std::span<const int> numbers) {
  if (numbers.size() <= kLongestList) return fmt::format("[{}]", fmt::join(numbers, ", "));
  return fmt::format("[{}, ..., {}]", fmt::join(numbers.first(kLongestList - 1), ", "), numbers.back());
}

struct Interval {
  Nanos start;
  Nanos end;

  // What a callee takes of its caller's time.
  [[nodiscard]] Interval inner() const { return {start + (end - start) / 5, end - (end - start) / 20}; }
};

class TraceWriter {
 public:
  TraceWriter(const Subject& subject, OutputFile& file)
      : subject_(subject),
        layout_(subject.layout),
        job_(layout_.job()),
        program_(subject.run.program),
        file_(file),
        clock_(job_, layout_.host(subject.rank)),
        has_arguments_(job_.recording.format != Format::k2023),
        device_(layout_.device(subject.rank)),
        process_(10'000 +
                 8 * Dice(job_.seed).of(Topic::kIdentity, layout_.host(subject.rank).value).below(100'000) +
                 device_),
        losses_(Dice(job_.seed).of(Topic::kLostKernel, subject.rank.value,
                                   subject.capture.simulated().first.value)) {
    for (const Axis axis : layout_.axes()) {
      auto& [numbers, text] = members_[static_cast<size_t>(axis)];
      for (const Rank member : layout_.group(subject.rank, axis).members)
        numbers.push_back(layout_.own_number(member));
      text = shortened_list(numbers);
    }
  }

  void write() {
    json_.begin_object();
    write_header();
    json_.new_line().key("traceEvents").begin_array();
    write_events();
    json_.end_array().new_line().field("displayTimeUnit", "ms");
    if (has_arguments_) json_.field("baseTimeNanoseconds", kTimeBase.count());
    json_.end_object();
    flush();
  }

 private:
  struct Members {
    std::vector<int> numbers;
    std::string text;
  };

  void write_header() {
    json_.field("schemaVersion", 1).key("deviceProperties").begin_array().begin_object();
    json_.field("id", device_).field("name", "NVIDIA H100 80GB HBM3").field("numSms", 132);
    json_.end_object().end_array().new_line().key("distributedInfo").begin_object();
    json_.field("backend", "nccl").field("rank", layout_.own_number(subject_.rank));
    json_.field("world_size", members(Axis::kWorld).numbers.size());
    if (!job_.recording.without_pg_config) write_groups();
    json_.end_object().new_line().field("host_name", host_name(layout_.host(subject_.rank)));
    json_.field("job_id", std::to_string(1'000'000 + Dice(job_.seed).of(Topic::kIdentity).below(9'000'000)));
  }

  void write_groups() {
    json_.key("pg_config").begin_array();
    for (const Axis axis : layout_.axes()) {
      json_.begin_object().field("pg_name", layout_.group(subject_.rank, axis).name);
      json_.field("pg_desc", axis == Axis::kWorld ? "default_pg" : "undefined");
      json_.field("backend_config", "cuda:nccl").field("pg_size", members(axis).numbers.size());
      json_.key("ranks").begin_array();
      for (const int number : members(axis).numbers) json_.value(number);
      json_.end_array().end_object();
    }
    json_.end_array();
  }

  void write_events() {
    const Steps steps = subject_.capture.recorded_by(subject_.rank);
    const int first = first_instruction_of(steps.first);
    const int end = first_instruction_of(steps.end);
    const std::vector<Timing>& timings = subject_.run.timings;
    const auto between = [&](int from, int to) {
      return Interval{timings[from - 1].host_end, timings[to - 1].host_end};
    };
    const Interval window = between(first, end);

    for (Step step = steps.first; !job_.serving && step < steps.end; ++step.value) {
      const std::string mark = fmt::format("ProfilerStep#{}", subject_.capture.label(subject_.rank, step));
      host_event("user_annotation", mark,
                 between(first_instruction_of(step), first_instruction_of({step.value + 1})));
    }
    // Kernels that were launched before the profiler started have neither launch nor arguments.
    for (int index = 0; index < first; ++index) {
      const Action action = program_.instructions[index].action;
      if ((action != Action::kKernel && action != Action::kCall) ||
          timings[index].device_start < window.start)
        continue;
      ++correlation_;
      write_kernel(index, 0, false);
    }
    for (int index = first; index < end; ++index) {
      write_instruction(index);
      if (json_.text().size() > kChunkBytes) flush();
    }
  }

  void write_instruction(int index) {
    const Instruction& instruction = program_.instructions[index];
    const Timing& timing = subject_.run.timings[index];
    // The interpreter takes the first part of an instruction's time, and leaves no event.
    const Interval whole{timing.host_start, timing.host_end};
    const Interval traced{whole.inner().start, whole.end};
    thread_ = instruction.in_backward ? process_ + 700 : process_;
    switch (instruction.action) {
      case Action::kLoad: host_event("user_annotation", instruction.op->name, whole); break;
      case Action::kWork: write_operator(*instruction.op, whole); break;
      case Action::kSynchronize:
        write_operator(*instruction.op, whole);
        runtime_event("cuda_runtime",
                      instruction.op->name.empty() ? "cudaDeviceSynchronize" : "cudaStreamSynchronize",
                      {std::min(traced.start, whole.start + instruction.host_time / 2), whole.end});
        break;
      case Action::kLaunchGraph: runtime_event("cuda_runtime", "cudaGraphLaunch", traced); break;
      case Action::kEnqueue: write_records(program_.calls[instruction.call], traced); break;
      case Action::kKernel:
      case Action::kCall:
        if (instruction.in_graph)
          write_kernel(index, 0, false);
        else if (instruction.op != nullptr)
          write_launch(index, traced);
        else
          write_nccl_launch(index, traced);
        break;
      case Action::kStreamWait: break;
    }
  }

  void write_operator(const Operator& op, Interval time) {
    if (!op.name.empty()) host_event("cpu_op", op.name, time);
  }

  void write_launch(int index, Interval time) {
    write_operator(*program_.instructions[index].op, time);
    runtime_event("cuda_runtime", "cudaLaunchKernel", last_moments(time));
    write_kernel(index, external_id_, false);
  }

  void write_nccl_launch(int index, Interval time) {
    const Call& call = program_.calls[program_.instructions[index].call];
    const bool bare = call.verb == Verb::kCoalesced;
    if (!bare) time = write_records(call, time);
    const int owner = bare ? external_id_ + 1 : external_id_;
    begin_host_event("user_annotation", annotation(call), time);
    if (!bare) {
      json_.key("Input type")
          .begin_array()
          .value(call.element == Element::kFloat ? "float" : "c10::BFloat16");
      json_.end_array()
          .key("Input Dims")
          .begin_array()
          .begin_array()
          .value(call.elements_in)
          .end_array()
          .end_array();
    }
    end_event();
    if (has_arguments_)
      runtime_event("cuda_driver", "cuLaunchKernelEx", last_moments(time));
    else
      runtime_event("cuda_runtime", "cudaLaunchKernel", last_moments(time));
    write_kernel(index, owner, has_arguments_ && !bare);
  }

  // Returns the time left for what they call.
  Interval write_records(const Call& call, Interval time) {
    host_event("cpu_op", spelling_of(call).op, time);
    begin_host_event("cpu_op", "record_param_comms", time.inner());
    if (has_arguments_) {
      write_arguments(call);
      const std::vector<int>& numbers = members(call.axis).numbers;
      json_.field("Global rank start", numbers[0]).field("Global rank stride", stride(numbers));
    }
    end_event();
    return time.inner().inner();
  }

  void write_arguments(const Call& call) {
    json_.field("Collective name", spelling_of(call).collective);
    json_.field("In msg nelems", call.elements_in).field("Out msg nelems", call.elements_out);
    json_.field("Group size", members(call.axis).numbers.size());
    json_.field("dtype", call.element == Element::kFloat ? "Float" : "BFloat16");
    json_.field("In split size", call.rows_in.empty() ? "[]" : shortened_list(call.rows_in));
    json_.field("Out split size", call.rows_out.empty() ? "[]" : shortened_list(call.rows_out));
    json_.field("Process Group Name", layout_.group(subject_.rank, call.axis).name);
    json_.field("Process Group Description", "undefined")
        .field("Process Group Ranks", members(call.axis).text);
    if (call.peer) json_.field(call.verb == Verb::kSend ? "Dst Rank" : "Src Rank", call.peer->value);
    if (job_.recording.format == Format::k2026) {
      // The count runs from the job's start, through the steps that were not simulated.
      const Steps steps = subject_.capture.simulated();
      const int64_t each_step = program_.calls_on_axis[static_cast<size_t>(call.axis)] / steps.count();
      json_.field("Seq", each_step * steps.first.value + call.ordinal + 1);
    }
  }

  void write_kernel(int index, int external_id, bool with_arguments) {
    if (losses_.of(index).uniform() <= job_.recording.lost_kernel_share) return;
    const Instruction& instruction = program_.instructions[index];
    const Timing& timing = subject_.run.timings[index];
    const int stream = instruction.stream == kComputeStream ? kDefaultStream
                                                            : kFirstNcclStream + 4 * (instruction.stream - 1);
    const Interval time{timing.device_start, timing.device_end};
    if (instruction.op != nullptr)
      begin_event("kernel", instruction.op->kernel, device_, stream, time);
    else
      begin_event("kernel", nccl_kernel_name(program_.calls[instruction.call], job_.recording.format),
                  device_, stream, time);
    if (!has_arguments_) external_id = correlation_;
    if (external_id != 0) json_.field("External id", external_id);
    json_.field("device", device_)
        .field("context", 1)
        .field("stream", stream)
        .field("correlation", correlation_);
    write_dimensions("grid", instruction.grid);
    write_dimensions("block", instruction.op != nullptr ? instruction.op->block : 544);
    if (with_arguments) write_arguments(program_.calls[instruction.call]);
    end_event();
  }

  void write_dimensions(std::string_view name, int x) {
    json_.key(name).begin_array().value(x).value(1).value(1).end_array();
  }

  void host_event(std::string_view category, std::string_view name, Interval time) {
    begin_host_event(category, name, time);
    end_event();
  }

  void begin_host_event(std::string_view category, std::string_view name, Interval time) {
    begin_event(category, name, process_, thread_, time);
    json_.field("External id", ++external_id_);
  }

  void runtime_event(std::string_view category, std::string_view name, Interval time) {
    begin_event(category, name, process_, thread_, time);
    json_.field("correlation", ++correlation_);
    end_event();
  }

  // Leaves the event's arguments open.
  void begin_event(std::string_view category, std::string_view name, int process, int thread, Interval time) {
    json_.new_line().begin_object().field("ph", "X").field("cat", category).field("name", name);
    json_.field("pid", process).field("tid", thread);
    const Nanos start = kJobStartAfterBase + clock_.read(subject_.capture_start + time.start);
    const Nanos end = kJobStartAfterBase + clock_.read(subject_.capture_start + time.end);
    if (has_arguments_)
      json_.field("ts", start).field("dur", end - start);
    else
      json_.field("ts", (kTimeBase + start) / 1us).field("dur", end / 1us - start / 1us);
    json_.key("args").begin_object();
  }

  void end_event() { json_.end_object().end_object(); }

  void flush() {
    file_.write(json_.text());
    json_.drain();
  }

  // The numbers in a send's or a receive's annotation are positions in the group.
  [[nodiscard]] std::string annotation(const Call& call) const {
    const std::string_view name = spelling_of(call).annotation;
    if (call.verb != Verb::kSend && call.verb != Verb::kReceive) return std::string(name);
    return fmt::format("{} {}{}{}", name, layout_.place(subject_.rank).stage,
                       call.verb == Verb::kSend ? "->" : "<-", layout_.place(*call.peer).stage);
  }

  [[nodiscard]] int first_instruction_of(Step step) const {
    const auto found = std::ranges::lower_bound(program_.instructions, step, {}, &Instruction::step);
    return static_cast<int>(found - program_.instructions.begin());
  }

  [[nodiscard]] const Members& members(Axis axis) const { return members_[static_cast<size_t>(axis)]; }

  // A launch is the last thing that an operator does.
  static Interval last_moments(Interval time) {
    const Interval inner = time.inner();
    return {inner.end - (inner.end - inner.start) / 3, inner.end};
  }

  // PyTorch gives -1 for a group that is not evenly spaced.
  static int stride(const std::vector<int>& numbers) {
    const int first = numbers[1] - numbers[0];
    const auto uneven =
        std::ranges::adjacent_find(numbers, [&](int left, int right) { return right - left != first; });
    return uneven == numbers.end() ? first : -1;
  }

  const Subject& subject_;
  const Layout& layout_;
  const Job& job_;
  const Program& program_;
  OutputFile& file_;
  Clock clock_;
  bool has_arguments_;
  int device_;
  int process_;
  Dice losses_;
  std::array<Members, kAxes> members_;

  JsonWriter json_;
  int thread_ = process_;
  int external_id_ = 0;
  int correlation_ = 0;
};

}  // namespace

void write_trace(const Subject& subject, OutputFile& file) { TraceWriter(subject, file).write(); }

std::string trace_file_name(const Layout& layout, Rank rank) {
  if (!layout.job().serving) return fmt::format("rank{}.pt.trace.json", rank.value);
  // vLLM ends the name with the time of writing, in nanoseconds.
  const Nanos written = kTimeBase + kJobStartAfterBase + 60s +
                        scaled(1s, Dice(layout.job().seed).of(Topic::kIdentity, rank.value, 0).uniform());
  const Place place = layout.place(rank);
  return fmt::format("dp{0}_pp0_tp{1}_dcp0_ep{1}_rank{1}.{2}.pt.trace.json", place.replica, place.shard,
                     written.count());
}

std::string host_name(Host host) { return fmt::format("gpu-{:04}", host.value); }

}  // namespace lockstep::simulate
