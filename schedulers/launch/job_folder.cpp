#include "schedulers/launch/job_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <fstream>
#include <random>
#include <sstream>

#include "core/error.h"
#include "core/file.h"

namespace lockstep::schedulers {

JobFolder::JobFolder(const std::filesystem::path& folder)
    : stdout_log(folder / "stdout.log"),
      stderr_log(folder / "stderr.log"),
      state(folder / ".job"),
      token(state / "token"),
      handle(state / "handle"),
      cancel(state / "cancel"),
      exit(state / "exit") {}

std::string JobFolder::renew() const try {
  std::filesystem::remove_all(state);
  std::filesystem::create_directories(state);
  write_file(stdout_log, "");
  write_file(stderr_log, "");
  std::random_device random;
  std::string fresh = fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
  write_file(token, fresh + '\n');
  return fresh;
} catch (const std::system_error& error) {
  throw Error(fmt::format("{}. Check that the job's folder can be written to.", error.what()));
}

Descriptor JobFolder::hold() const {
  Descriptor file = open_descriptor(handle, O_RDWR | O_CREAT);
  while (flock(file.number(), LOCK_EX) != 0 && errno == EINTR) continue;
  return file;
}

bool JobFolder::is_held() const {
  const Descriptor file(open(handle.c_str(), O_RDONLY | O_CLOEXEC));
  return flock(file.number(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

std::optional<Exit> JobFolder::read_exit() const {
  // Opening a folder makes NFS forget that a file was missing from it.
  const Descriptor refresher(open(state.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  std::istringstream fields(first_line_of(exit));
  Exit found;
  std::string word;
  int64_t nanoseconds = 0;
  fields >> word >> found.status >> nanoseconds >> found.stdout_bytes >> found.stderr_bytes;
  const auto cause = from_name<Exit::Cause>(word);
  if (!fields || !cause) return std::nullopt;
  found.cause = *cause;
  found.ran_for = Nanos(nanoseconds);
  return found;
}

std::string first_line_of(const std::filesystem::path& path) {
  std::ifstream file(path);
  std::string line;
  return std::getline(file, line).good() ? line : "";
}

}  // namespace lockstep::schedulers
