#pragma once

#include <spawn.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "core/descriptor.h"

namespace lockstep::schedulers {

// Both are closed on exec, and never take the number of a standard stream. They throw Error.
Descriptor open_descriptor(const std::filesystem::path& path, int flags);
Descriptor file_in_memory();

// From its start.
std::string content_of(const Descriptor& file);

using Environment = std::map<std::string, std::string>;

Environment own_environment();

// A program that is ready to start in a session of its own. It reads /dev/null, and has none of this
// process's other descriptors, nor its handling of signals.
class Spawn {
 public:
  // `out` and `err` have to stay open until it has started.
  Spawn(std::vector<std::string> words, const Environment& environment,
        const std::filesystem::path& directory, const Descriptor& out, const Descriptor& err);
  Spawn(const Spawn&) = delete;
  Spawn& operator=(const Spawn&) = delete;
  ~Spawn();

  // Returns an errno. Allocates nothing, so the forked child of a process with threads may call it.
  [[nodiscard]] int start(pid_t& child) const;

 private:
  std::vector<std::string> words_;
  std::vector<std::string> variables_;
  std::vector<char*> word_list_;
  std::vector<char*> variable_list_;
  posix_spawn_file_actions_t files_{};
  posix_spawnattr_t attributes_{};
};

// From what waitpid gives: 128 and the signal, if one ended it.
int shell_status(int wait_status);

// Blocks until the child ends. Returns its status as a shell would.
int wait_for(pid_t child);

}  // namespace lockstep::schedulers
