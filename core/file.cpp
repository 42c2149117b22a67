#include "core/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

namespace lockstep {
namespace {

auto retry_interrupted(auto call) {
  auto result = call();
  while (result < 0 && errno == EINTR) result = call();
  return result;
}

}  // namespace

File::File(std::filesystem::path path, int flags)
    : path_(std::move(path)),
      descriptor_(retry_interrupted([&] { return ::open(path_.c_str(), flags | O_CLOEXEC, 0666); })) {
  if (!descriptor_.is_open()) fail("open");
}

File File::open(const std::filesystem::path& path) { return {path, O_RDONLY}; }
File File::create(const std::filesystem::path& path) { return {path, O_WRONLY | O_CREAT | O_TRUNC}; }

size_t File::read(std::span<char> buffer) const {
  size_t filled = 0;
  while (filled < buffer.size()) {
    const ssize_t count = retry_interrupted(
        [&] { return ::read(descriptor_.number(), &buffer[filled], buffer.size() - filled); });
    if (count < 0) fail("read");
    if (count == 0) break;
    filled += count;
  }
  return filled;
}

void File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        retry_interrupted([&] { return ::write(descriptor_.number(), bytes.data(), bytes.size()); });
    if (count < 0) fail("write");
    bytes.remove_prefix(count);
  }
}

void File::sync() const {
  // EINVAL: some network file systems cannot sync a directory.
  if (retry_interrupted([&] { return ::fsync(descriptor_.number()); }) < 0 && errno != EINVAL) fail("write");
}

bool File::try_lock() const {
  // Any other failure means a file system without locks, such as Lustre mounted without `flock`.
  return retry_interrupted([&] { return ::flock(descriptor_.number(), LOCK_EX | LOCK_NB); }) == 0 ||
         errno != EWOULDBLOCK;
}

void File::fail(std::string_view action) const {
  const int code = errno;
  throw std::system_error(code, std::generic_category(), fmt::format("cannot {} {}", action, path_.string()));
}

FileStamp FileStamp::of(const std::filesystem::path& path) {
  struct stat status{};
  if (retry_interrupted([&] { return ::stat(path.c_str(), &status); }) < 0) return {};
  const auto nanos = [](timespec time) { return std::chrono::seconds(time.tv_sec) + Nanos(time.tv_nsec); };
  return {status.st_size, status.st_ino, nanos(status.st_mtim), nanos(status.st_ctim)};
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  const File file = File::create(path);
  file.write(bytes);
  file.sync();
}

TemporaryDirectory::TemporaryDirectory(const std::filesystem::path& prefix) {
  std::string pattern = prefix.string() + "XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), "cannot create " + pattern);
  }
  path_ = pattern;
}

TemporaryDirectory::~TemporaryDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace lockstep
