#include "tuning/search/policies/command.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <optional>
#include <thread>
#include <vector>

#include "core/error.h"
#include "core/file.h"
#include "schedulers/stop.h"

namespace lockstep::search {
namespace {

namespace fs = std::filesystem;

// Each process is stopped before its children are listed, so that it cannot add to them.
void kill_tree(pid_t root) {
  std::vector<pid_t> tree{root};
  for (size_t i = 0; i < tree.size(); ++i) {
    kill(tree[i], SIGSTOP);
    std::error_code gone;
    for (fs::directory_iterator task(fmt::format("/proc/{}/task", tree[i]), gone), end; task != end;
         task.increment(gone)) {
      std::ifstream children(task->path() / "children");
      for (pid_t child = 0; children >> child;) tree.push_back(child);
    }
  }
  for (const pid_t process : tree) kill(process, SIGKILL);
}

// A shell in a session of its own. It is reaped last, so that its id stands for its group until then.
class Shell {
 public:
  explicit Shell(const Command& command) {
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, command.input.c_str(), O_RDONLY, 0);
    for (const auto& [stream, path] :
         {std::pair(STDOUT_FILENO, command.output), std::pair(STDERR_FILENO, command.errors)})
      posix_spawn_file_actions_addopen(&files, stream, path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
    if (!command.directory.empty()) posix_spawn_file_actions_addchdir_np(&files, command.directory.c_str());

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    const std::array<const char*, 4> words{"sh", "-c", command.text.c_str(), nullptr};
    const int error =
        posix_spawn(&id_, "/bin/sh", &files, &attributes, const_cast<char**>(words.data()), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0)
      throw Error(fmt::format("could not start in {}: {}", command.directory.string(),
                              std::generic_category().message(error)));
  }
  Shell(const Shell&) = delete;
  Shell& operator=(const Shell&) = delete;
  ~Shell() {
    kill_tree(id_);
    kill(-id_, SIGKILL);
    while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) continue;
  }

  // Nothing while it runs, and then what went wrong, if anything did.
  [[nodiscard]] std::optional<std::string> ending() const {
    siginfo_t info{};
    if (waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0) return std::nullopt;
    if (info.si_code != CLD_EXITED) return fmt::format("died of signal {}", info.si_status);
    return info.si_status == 0 ? "" : fmt::format("exited with status {}", info.si_status);
  }

 private:
  pid_t id_ = 0;
};

bool is_too_long(const fs::path& path) {
  return std::cmp_greater(FileStamp::of(path).bytes, kMostOutputBytes);
}

// Empty if all went well.
std::string failure_of(const Command& command) {
  const Shell shell(command);
  const auto started = std::chrono::steady_clock::now();
  while (true) {
    const std::optional<std::string> ending = shell.ending();
    if (is_too_long(command.output) || is_too_long(command.errors))
      return fmt::format("printed more than {}", format_size(ByteCount::at(kMostOutputBytes)));
    if (ending) return *ending;
    if (std::chrono::steady_clock::now() - started > command.time_limit)
      return fmt::format("passed its time limit of {}", format_duration(command.time_limit));
    schedulers::check_for_stop();
    std::this_thread::sleep_for(5ms);
  }
}

}  // namespace

std::string run_command(const Command& command) {
  const std::string failure = failure_of(command);
  for (const fs::path& path : {command.output, command.errors}) {
    if (is_too_long(path)) fs::resize_file(path, kMostOutputBytes);
  }
  if (!failure.empty()) throw Error(failure);
  std::string output(kMostOutputBytes, '\0');
  output.resize(File::open(command.output).read(output));
  return output;
}

}  // namespace lockstep::search
