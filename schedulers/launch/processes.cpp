#include "schedulers/launch/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "core/text.h"
#include "schedulers/launch/spawn.h"

namespace lockstep::schedulers {
namespace {

std::optional<ProcessFacts> read_facts(int folder, const char* stat_file) {
  const Descriptor file(openat(folder, stat_file, O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> buffer{};
  const ssize_t count = read(file.number(), buffer.data(), buffer.size());
  if (count <= 0) return std::nullopt;
  const std::string_view text(buffer.data(), count);

  // Numbered as in proc(5). The second is a name in brackets, which may hold anything.
  const auto field = [text](int number) {
    size_t start = number == 1 ? 0 : text.rfind(')') + 2;
    for (int at = 3; at < number; ++at) start = text.find(' ', start) + 1;
    return text.substr(start, text.find(' ', start) - start);
  };
  const auto integer = [&](int number) { return parse_integer(field(number)).value_or(0); };
  return ProcessFacts{integer(1), integer(4), integer(22), field(3) == "Z"};
}

// `is_chosen` gets a process's open folder. The signal goes through that same descriptor, so it cannot reach
// another process that has been given the id meanwhile.
int signal_chosen(int signal, auto is_chosen) {
  const Descriptor proc(open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  alignas(dirent64) std::array<char, 8192> entries{};
  int signalled = 0;
  for (ssize_t size = 0; (size = getdents64(proc.number(), entries.data(), entries.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      at += entry->d_reclen;
      const auto id = parse_integer(entry->d_name);
      if (!id) continue;
      const Descriptor process(openat(proc.number(), entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
      if (!is_chosen(process.number())) continue;
      const bool is_sent =
          syscall(SYS_pidfd_send_signal, process.number(), signal, nullptr, 0) == 0 ||
          (errno == ENOSYS && kill(static_cast<pid_t>(*id), signal) == 0);  // before Linux 5.1
      signalled += is_sent ? 1 : 0;
    }
  }
  return signalled;
}

bool descends_from(const ProcessFacts& ancestor, std::optional<ProcessFacts> process) {
  while (process && process->started >= ancestor.started) {
    if (process->parent == ancestor.id) return true;
    const auto parent = facts_of_process(process->parent);
    if (parent && parent->started > process->started) return false;  // the id has been used again
    process = parent;
  }
  return false;
}

}  // namespace

std::optional<ProcessFacts> facts_of_process(int64_t id) {
  std::array<char, 40> path{};
  fmt::format_to_n(path.data(), path.size() - 1, "/proc/{}/stat", id);
  return read_facts(AT_FDCWD, path.data());
}

std::optional<ProcessFacts> facts_of_this_process() { return read_facts(AT_FDCWD, "/proc/self/stat"); }

void signal_descendants(int signal) {
  const auto self = facts_of_this_process();
  if (!self) return;
  signal_chosen(signal, [&](int process) { return descends_from(*self, read_facts(process, "stat")); });
}

int signal_bearers_of(std::string_view variable, int signal) {
  const std::string entry = '\0' + std::string(variable) + '\0';
  return signal_chosen(signal, [&](int process) {
    return contains('\0' + content_of(Descriptor(openat(process, "environ", O_RDONLY | O_CLOEXEC))), entry);
  });
}

}  // namespace lockstep::schedulers
