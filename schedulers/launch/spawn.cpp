#include "schedulers/launch/spawn.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "core/error.h"

namespace lockstep::schedulers {
namespace {

constexpr int kFirstFree = STDERR_FILENO + 1;

// If this process lacks a standard stream, a new file takes that number, where a child's streams would
// replace it.
Descriptor above_standard_streams(int number, const std::string& what) {
  const Descriptor first(number);
  Descriptor moved(number < 0 ? -1 : fcntl(number, F_DUPFD_CLOEXEC, kFirstFree));
  if (!moved.is_open()) {
    throw Error(fmt::format("cannot open {}: {}.", what, std::generic_category().message(errno)));
  }
  return moved;
}

std::vector<char*> as_c_list(std::vector<std::string>& texts) {
  std::vector<char*> list;
  list.reserve(texts.size() + 1);
  for (std::string& text : texts) list.push_back(text.data());
  list.push_back(nullptr);
  return list;
}

}  // namespace

Descriptor open_descriptor(const std::filesystem::path& path, int flags) {
  return above_standard_streams(::open(path.c_str(), flags | O_CLOEXEC, 0666), path);
}

Descriptor file_in_memory() {
  return above_standard_streams(memfd_create("output", MFD_CLOEXEC), "a file in memory");
}

std::string content_of(const Descriptor& file) {
  std::string text;
  std::array<char, 4096> block{};
  while (true) {
    const ssize_t count = pread(file.number(), block.data(), block.size(), std::ssize(text));
    if (count <= 0) return text;
    text.append(block.data(), count);
  }
}

Environment own_environment() {
  Environment environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

Spawn::Spawn(std::vector<std::string> words, const Environment& environment,
             const std::filesystem::path& directory, const Descriptor& out, const Descriptor& err)
    : words_(std::move(words)), word_list_(as_c_list(words_)) {
  for (const auto& [name, value] : environment) variables_.push_back(fmt::format("{}={}", name, value));
  variable_list_ = as_c_list(variables_);

  posix_spawn_file_actions_init(&files_);
  posix_spawn_file_actions_adddup2(&files_, out.number(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files_, err.number(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&files_, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files_, kFirstFree);
  if (!directory.empty()) posix_spawn_file_actions_addchdir_np(&files_, directory.c_str());

  sigset_t signals;
  posix_spawnattr_init(&attributes_);
  posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes_, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes_, &signals);
}

Spawn::~Spawn() {
  posix_spawnattr_destroy(&attributes_);
  posix_spawn_file_actions_destroy(&files_);
}

int Spawn::start(pid_t& child) const {
  return posix_spawnp(&child, word_list_[0], &files_, &attributes_, word_list_.data(), variable_list_.data());
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return shell_status(status);
}

}  // namespace lockstep::schedulers
