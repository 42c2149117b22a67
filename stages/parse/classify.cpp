#include "stages/parse/classify.h"

#include <array>
#include <limits>

#include "core/text.h"

namespace lockstep::parse {
namespace {

std::string letters_and_digits(std::string_view text) {
  std::string squeezed = lowercase(text);
  std::erase_if(squeezed, [](char c) { return !is_alphanumeric(c); });
  return squeezed;
}

// The qualified function name, without template arguments and parameters. Those name all sorts of things:
// FlashAttention has a `CollectiveMainloop`, and GEMM epilogues have a `Broadcast`.
std::string function_name(std::string_view signature) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)";
  size_t end = signature.find_first_of("<(");
  while (end != std::string_view::npos && signature.substr(end).starts_with(kAnonymous)) {
    end = signature.find_first_of("<(", end + 1);
  }
  return lowercase(signature.substr(0, end));
}

void classify_kernel(Name& name) {
  const std::string function = function_name(name.text);
  const Op op = classify_op(function);
  // Compilers name a fused compute kernel after every operator near it, collectives included.
  if (function.starts_with("triton_")) return;

  const bool from_library =
      function.starts_with("nccl") ||
      contains_any(function, {"ncclkernel", "nccldevkernel", "ncclsym", "rccl", "msccl"});
  // A serving engine's own kernel says what it does; but "reduce" or "broadcast" alone would be local work.
  const bool named_for_it = involves_all(op) && op != Op::kBarrier;

  if (contains_any(function, {"deep_ep::", "dpsk::ep::"})) {
    if (contains(function, "layout")) return;
    name.op = contains_any(function, {"::dispatch", "::combine"}) ? Op::kAllToAll : Op::kOther;
  } else if (contains(function, "cross_device_reduce")) {
    name.op = Op::kAllReduce;
  } else if (from_library || named_for_it) {
    name.op = op;
  } else {
    return;
  }
  name.role = Role::kCommunication;
}

// These never call one another, so their work can be summed.
bool is_matrix_product(std::string_view text) {
  return is_one_of(text, {"aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm"});
}

void classify_host_span(Name& name) {
  constexpr std::string_view kStepPrefix = "ProfilerStep#";
  const std::string_view text = name.text;
  const std::string prefix = lowercase(text.substr(0, text.find(':') + 1));

  if (text.starts_with(kStepPrefix)) {
    const auto number = parse_integer(text.substr(kStepPrefix.size()));
    if (!number || *number < 0 || *number > std::numeric_limits<int32_t>::max()) return;
    name.role = Role::kProfilerStep;
    name.step_number = static_cast<int32_t>(*number);
  } else if (text.starts_with("execute_") && contains(text, "_context_")) {  // vLLM
    name.role = Role::kEngineStep;
  } else if (text.starts_with("enumerate(DataLoader)") || text.starts_with("enumerate(DataPipe)")) {
    name.role = Role::kLoader;
  } else if (is_one_of(prefix, {"gloo:", "nccl:", "rccl:", "xccl:"})) {
    name.role = prefix == "gloo:" ? Role::kCommunication : Role::kCommEnqueue;
    name.op = classify_op(text);
  } else if (text == "record_param_comms" || is_one_of(prefix, {"c10d:", "_c10d_functional:"})) {
    name.role = Role::kCommOperator;
    name.op = classify_op(text);
  } else if (is_matrix_product(text)) {
    name.role = Role::kMatrixProduct;
  }
}

bool is_python_step(std::string_view text) { return text.ends_with(": run_batch"); }  // SGLang

bool is_python_loader(std::string_view text) {
  return text.ends_with(": __next__") && contains(text, "dataloader.py");
}

}  // namespace

Name classify(EventKind kind, std::string text) {
  Name name{.text = std::move(text), .kind = kind};
  switch (kind) {
    case EventKind::kKernel: classify_kernel(name); break;
    case EventKind::kOperator:
    case EventKind::kAnnotation: classify_host_span(name); break;
    case EventKind::kPython:
      if (is_python_step(name.text)) name.role = Role::kPythonStep;
      if (is_python_loader(name.text)) name.role = Role::kLoader;
      break;
    default: break;
  }
  return name;
}

Op classify_op(std::string_view spelling) {
  // A word comes before any word that it contains.
  constexpr std::array<std::pair<std::string_view, Op>, 12> kWords{{
      {"reducescatter", Op::kReduceScatter},
      {"allreduce", Op::kAllReduce},
      {"allgather", Op::kAllGather},
      {"alltoall", Op::kAllToAll},
      {"sendrecv", Op::kSendRecv},
      {"broadcast", Op::kBroadcast},
      {"barrier", Op::kBarrier},
      {"reduce", Op::kReduce},
      {"gather", Op::kGather},
      {"scatter", Op::kScatter},
      {"send", Op::kSend},
      {"recv", Op::kRecv},
  }};
  std::string squeezed = letters_and_digits(spelling);
  // "small_reduce" is not an all-reduce.
  for (size_t at = squeezed.find("small"); at != std::string::npos; at = squeezed.find("small")) {
    squeezed[at + 2] = ' ';
  }
  for (const auto& [word, op] : kWords) {
    if (contains(squeezed, word)) return op;
  }
  return Op::kOther;
}

bool python_frame_may_matter(std::string_view text) { return is_python_step(text) || is_python_loader(text); }

bool operator_args_may_matter(std::string_view text) {
  return starts_with_any(text, {"record_param_comms", "nccl:", "gloo:", "c10d::send", "c10d::recv_"}) ||
         is_matrix_product(text);
}

int element_bytes(std::string_view type) {
  // A word comes before any word that it contains.
  constexpr std::array<std::pair<std::string_view, int>, 19> kWords{{
      {"complexdouble", 16}, {"complexfloat", 8}, {"complexhalf", 4}, {"float8", 1},
      {"float4", 1},         {"float16", 2},      {"float64", 8},     {"int8", 1},
      {"int16", 2},          {"int64", 8},        {"double", 8},      {"long", 8},
      {"half", 2},           {"short", 2},        {"float", 4},       {"int", 4},
      {"byte", 1},           {"char", 1},         {"bool", 1},
  }};
  const std::string squeezed = letters_and_digits(type);
  for (const auto& [word, bytes] : kWords) {
    if (contains(squeezed, word)) return bytes;
  }
  return 0;
}

}  // namespace lockstep::parse
