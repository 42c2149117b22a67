#include "schedulers/launch/clues.h"

#include <array>
#include <optional>
#include <span>

#include "core/enum_names.h"
#include "core/text.h"

// All phrases are in lower case, as the line is by the time that it is searched.
namespace lockstep::schedulers {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

constexpr auto kOutOfMemory = spelled(
    // Most libraries, the kernel, and people's own scripts
    "out of memory", "out-of-memory", "oom", "not enough memory", "no available memory",
    // CUDA, ROCm and PyTorch
    "outofmemoryerror", "cuda_error_out_of_memory", "cudaerrormemoryallocation", "hiperroroutofmemory",
    "defaultcpuallocator: can't allocate memory",
    // NCCL and the maths libraries
    "failed to cuda calloc", "failed to cuda host alloc", "failed to cuda malloc", "warn failed to malloc",
    "cublas_status_alloc_failed", "cudnn_status_alloc_failed", "cusolver_status_alloc_failed",
    "cusparse_status_alloc_failed", "cufft_alloc_failed",
    // C++, Python, NumPy, Rust and bash
    "std::bad_alloc", "memoryerror", "_arraymemoryerror", "[errno 12] cannot allocate memory",
    "error: memory allocation of", "xmalloc: cannot allocate", "xrealloc: cannot allocate",
    // The kernel and Slurm
    "invoked oom-killer", "oom-kill event", "oom_kill event", "oom-kill events", "oom_kill events",
    "exceeded job memory limit", "exceeded memory limit");

// gRPC has the same status for quotas and for long messages, so memory has to be named too.
constexpr auto kExhausted = spelled("resource_exhausted", "resource exhausted", "resourceexhaustederror");

// From torchrun, torch.multiprocessing, Python's subprocess and mpirun.
constexpr auto kKills =
    spelled("failed (exitcode: -9)", "terminated with signal sigkill", "killed by signal: killed",
            "died with <signals.sigkill", "exited on signal 9");

constexpr auto kFaults =
    spelled("segmentation fault", "bus error", "illegal instruction", "core dumped", "what():", "assertion",
            "command not found", "no such file or directory", "unbound variable", "syntax error");

constexpr auto kComplaints = spelled("error", "fatal", "failed", "cannot", "invalid", "aborted");

constexpr auto kAftermath = spelled("childfailederror", "calledprocesserror", "signalexception", "by peer",
                                    "broken pipe", "error_file", "failed (exitcode", "to enable traceback",
                                    "remote process exited", "srun: error", "slurmstepd");

// Before a phrase, these make it advice, a warning or a line of source.
constexpr auto kHedges = spelled("if", "in case", "avoid", "avoids", "prevent", "prevents", "may", "might",
                                 "could cause", "can cause", "when you", "should you", "tip", "hint", "note",
                                 "warning", "userwarning", "runtimewarning", "no", "without", "except",
                                 "raise", "catch", "import", "isinstance", "echo", "grep");

bool is_in_name(char c) { return is_alphanumeric(c) || c == '_'; }

// As whole words, and not as part of a path or an option, nor as a variable's name or value.
size_t find_phrase(std::string_view line, std::string_view phrase) {
  for (size_t at = line.find(phrase); at != kNowhere; at = line.find(phrase, at + 1)) {
    const size_t end = at + phrase.size();
    const auto joins = [](char c) { return is_in_name(c) || contains("=/-$", {&c, 1}); };
    const bool joins_left = at > 0 && is_in_name(phrase.front()) && joins(line[at - 1]);
    const bool joins_right = end < line.size() && is_in_name(phrase.back()) && joins(line[end]);
    if (!joins_left && !joins_right) return at;
  }
  return kNowhere;
}

size_t find_first(std::string_view line, std::span<const std::string_view> phrases) {
  size_t first = kNowhere;
  for (const std::string_view phrase : phrases) first = std::min(first, find_phrase(line, phrase));
  return first;
}

// Whether the words at `column` report something that has happened.
bool is_stated(std::string_view line, size_t column) {
  if (column == kNowhere) return false;
  std::string_view lead = line.substr(0, column);
  if (const size_t stop = lead.rfind(". "); stop != kNowhere) lead.remove_prefix(stop);
  const size_t quote = lead.find_last_of("\"'");
  const bool is_quoted_value = quote != kNowhere && lead.substr(0, quote).ends_with('=');
  return !is_quoted_value && find_first(lead, kHedges) == kNowhere;
}

size_t find_lack_of_memory(std::string_view line) {
  if (!contains_any(line, {"memory", "alloc", "oom", "hbm"})) return kNowhere;
  // Advice may also follow: "CUDA out of memory? Lower the batch size".
  if (contains_any(line, {"memory?", "memory errors", "memoryerror?", "not a failure"})) return kNowhere;
  // A setting or a count.
  if (contains_any(line, {"oom: 0", "oom: false", "oom: true", "oom count", "oom retries", "oom errors"}))
    return kNowhere;
  return std::min(find_first(line, kOutOfMemory), find_first(line, kExhausted));
}

size_t find_kill(std::string_view line) {
  // bash says "run.sh: line 3: 4711 Killed   python train.py", and srun "task 2: Killed".
  const size_t word = line.find(" killed");
  const bool is_from_shell =
      word != kNowhere && word > 0 && is_digit(line[word - 1]) && contains(line, ": line ");
  const bool is_from_srun = line.starts_with("srun: error") && line.ends_with(": killed");
  return is_from_shell || is_from_srun || line == "killed" ? 0 : find_first(line, kKills);
}

// As Python prints one: "ValueError: ...".
size_t find_exception(std::string_view line) {
  for (const std::string_view ending : {"error:", "exception:"}) {
    if (const size_t at = line.find(ending); at != kNowhere && at > 0 && is_letter(line[at - 1])) return at;
  }
  return kNowhere;
}

}  // namespace

LineReading read_clue(std::string_view line) {
  // A command that `set -x` echoes, or a comment.
  if (starts_with_any(line, {"+ ", "++", "#"})) return {};
  const std::string text = lowercase(line);
  if (const size_t at = find_lack_of_memory(text); is_stated(text, at)) return {Clue::kOutOfMemory, at};
  if (const size_t at = find_kill(text); is_stated(text, at)) return {Clue::kKill, at};
  if (const size_t at = find_first(text, kAftermath); at != kNowhere) return {Clue::kAftermath, at};
  if (const size_t at = std::min(find_exception(text), find_first(text, kFaults)); is_stated(text, at))
    return {Clue::kFault, at};
  if (const size_t at = find_first(text, kComplaints); is_stated(text, at)) return {Clue::kComplaint, at};
  return {};
}

}  // namespace lockstep::schedulers
