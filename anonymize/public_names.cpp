#include "anonymize/public_names.h"

#include <bitset>
#include <functional>
#include <unordered_set>

#include "core/text.h"

namespace lockstep::anonymize {
namespace {

// Tiles and instructions have up to five digits; jobs, ports and dates tend to have more.
constexpr size_t kMostDigits = 5;
// "f16f32" and "128x128x32" have single letters, but so has a random token, and more kinds of them.
constexpr size_t kMostLoneLetters = 2;
constexpr std::string_view kPunctuation = " _-.,:<>()[]{}*&#!'+";

bool is_listed(std::string_view word) {
  static const std::unordered_set<std::string_view> words = [] {
    std::unordered_set<std::string_view> listed;
    for (const std::string_view line : split(public_words_file(), "\n")) {
      if (!line.starts_with('#')) std::ranges::copy(split(line, " "), std::inserter(listed, listed.end()));
    }
    return listed;
  }();
  return words.contains(lowercase(word));
}

bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }

size_t length_while(std::string_view text, auto belongs) {
  return std::ranges::find_if_not(text, belongs) - text.begin();
}

// Of "DevKernel", "NCCLKernel" or "kernel": the length of its first word.
size_t first_word(std::string_view letters) {
  const size_t capitals = length_while(letters, is_capital);
  if (capitals > 1) return capitals == letters.size() ? capitals : capitals - 1;
  return capitals + length_while(letters.substr(capitals), std::not_fn(is_capital));
}

// `token` has only letters and digits.
bool is_public_token(std::string_view token) {
  std::bitset<'z' + 1> lone_letters;
  while (!token.empty()) {
    const size_t digits = length_while(token, is_digit);
    if (digits > kMostDigits) return false;
    std::string_view letters = token.substr(digits, length_while(token.substr(digits), is_letter));
    token.remove_prefix(digits + letters.size());
    while (!letters.empty() && !is_listed(letters)) {
      const size_t length = first_word(letters);
      if (length > 1 && !is_listed(letters.substr(0, length))) return false;
      if (length == 1) lone_letters.set(letters.front() | ' ');
      letters.remove_prefix(length);
    }
  }
  return lone_letters.count() <= kMostLoneLetters;
}

// "10.0.0.7" or "2026-01-14", whose numbers are short enough one by one.
bool has_address_or_date(std::string_view text) {
  std::string shape(text);
  std::ranges::replace_if(shape, is_digit, '0');
  if (contains_any(shape, {"0000-00-00", "0000_00_00", "0000.00.00", "00-00-0000", "00.00.0000"}))
    return true;
  int dots = 0;
  for (const char c : shape) {
    if (c == '.' && ++dots == 3) return true;
    if (c != '.' && c != '0') dots = 0;
  }
  return false;
}

// PyTorch numbers its own derivatives, as in "AddmmBackward0", and not those that users write.
bool is_built_in_derivative(std::string_view name) {
  return !name.empty() && is_digit(name.back()) && name.substr(0, name.size() - 1).ends_with("Backward");
}

bool is_from_pytorch(std::string_view name) {
  constexpr std::string_view kEngine = "autograd::engine::evaluate_function: ";
  if (name.starts_with(kEngine)) name.remove_prefix(kEngine.size());
  return is_built_in_derivative(name) ||
         starts_with_any(
             name, {"aten::", "c10d::", "_c10d_functional::", "torch::autograd::", "torch::distributed::",
                    "nccl", "rccl:", "gloo:", "xccl:", "record_param_comms", "enumerate(DataLoader)#",
                    "Optimizer.", "DistributedDataParallel.", "FSDP::", "vllm::", "flash_attn::"});
}

bool is_from_kernel_library(std::string_view name) {
  if (name.starts_with("void ")) name.remove_prefix(5);
  return starts_with_any(name, {"at::",
                                "at_cuda_detail::",
                                "c10d::",
                                "cub::",
                                "cutlass",
                                "cudnn",
                                "cublas",
                                "nccl",
                                "rccl",
                                "msccl",
                                "nvshmem",
                                "sm7",
                                "sm8",
                                "sm9",
                                "sm10",
                                "sm12",
                                "volta_",
                                "turing_",
                                "ampere_",
                                "nvjet_",
                                "gemv",
                                "gemmk",
                                "splitKreduce",
                                "flash",
                                "pytorch_flash::",
                                "fmha",
                                "fbgemm_gpu::",
                                "transformer_engine::",
                                "vllm::",
                                "deep_ep::",
                                "dpsk::"});
}

// "all-reduce.3". A fusion that is named after what it fuses would spell out the model.
bool is_xla_operation(std::string_view name) {
  std::string_view stem = name.substr(0, name.find_last_not_of(".0123456789") + 1);
  if (stem.ends_with("-start") || stem.ends_with("-done")) stem = stem.substr(0, stem.rfind('-'));
  return is_one_of(stem, {"all-gather", "all-reduce", "all-to-all", "broadcast", "collective-permute",
                          "convolution", "copy", "custom-call", "dot", "fusion", "pad", "psum", "recv",
                          "reduce", "reduce-scatter", "reshape", "send", "slice", "transpose"});
}

bool has_public_opening(EventKind kind, std::string_view name) {
  switch (kind) {
    case EventKind::kOperator:
    case EventKind::kAnnotation: return is_from_pytorch(name);
    case EventKind::kLaunch: return starts_with_any(name, {"cu", "hip"});
    case EventKind::kKernel: return is_from_kernel_library(name) || is_xla_operation(name);
    case EventKind::kMemcpy:
    case EventKind::kMemset:
      return starts_with_any(name, {"Memcpy", "Memset", "Copy"}) || is_xla_operation(name);
    case EventKind::kPython: return false;
  }
  return false;
}

}  // namespace

bool is_public_text(std::string_view text) {
  if (has_address_or_date(text)) return false;
  while (!text.empty()) {
    const size_t length = length_while(text, is_alphanumeric);
    if (length == 0 ? !contains(kPunctuation, text.substr(0, 1)) : !is_public_token(text.substr(0, length)))
      return false;
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return true;
}

std::string_view public_part(EventKind kind, std::string_view name) {
  constexpr std::string_view kStep = "ProfilerStep#";
  if (name.starts_with(kStep) && parse_integer(name.substr(kStep.size()))) return name;
  if (!has_public_opening(kind, name)) return {};
  // What FSDP puts in brackets is a module of the model.
  const bool names_module = name.starts_with("FSDP::") && contains(name, "(");
  if (!names_module && is_public_text(name)) return name;
  const std::string_view function = trim(name.substr(0, name.find_first_of("<(")));
  return has_public_opening(kind, function) && is_public_text(function) ? function : "";
}

}  // namespace lockstep::anonymize
