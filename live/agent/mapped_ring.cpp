#include "live/agent/mapped_ring.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "core/error.h"
#include "core/text.h"

namespace lockstep::live {
namespace {

using probes::Ring;

thread_local std::atomic<Ring*> visited;
struct sigaction earlier_handler;

void on_bus_error(int signal, siginfo_t* fault, void*) {
  Ring* ring = visited.load();
  const uintptr_t offset = reinterpret_cast<uintptr_t>(fault->si_addr) - reinterpret_cast<uintptr_t>(ring);
  if (ring != nullptr && offset < sizeof(Ring) &&
      mmap(ring, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
          ring)
    return;
  sigaction(signal, &earlier_handler, nullptr);
  raise(signal);
}

void catch_bus_errors() {
  [[maybe_unused]] static const int once = [] {
    struct sigaction action{};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO;
    return sigaction(SIGBUS, &action, &earlier_handler);
  }();
}

Ring* map_whole(const RingFile& file) {
  struct stat status{};
  if (fstat(file.descriptor(), &status) != 0 || status.st_size != sizeof(Ring))
    throw Error(fmt::format("it has {} bytes, and a ring has {}", status.st_size, sizeof(Ring)));
  void* memory = mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor(), 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot map it");
  return static_cast<Ring*>(memory);
}

}  // namespace

RingFile::RingFile(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)) {
  if (descriptor_ < 0) throw std::system_error(errno, std::generic_category(), "cannot open it");
}

RingFile::~RingFile() { close(descriptor_); }

std::optional<pid_t> RingFile::holder() const {
  flock lock{.l_type = F_WRLCK};
  if (fcntl(descriptor_, F_GETLK, &lock) != 0 || lock.l_type == F_UNLCK) return std::nullopt;
  return lock.l_pid;
}

bool RingFile::is_mapped_by(pid_t process) const {
  const std::string name = '/' + path_.filename().string();
  std::ifstream maps(fmt::format("/proc/{}/maps", process));
  for (std::string line; std::getline(maps, line);) {
    if (contains(line, name)) return true;
  }
  return false;
}

MappedRing::Visit::Visit(const MappedRing& mapped) : ring(*mapped.ring_) {
  visited.store(&ring);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

MappedRing::Visit::~Visit() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  visited.store(nullptr);
}

MappedRing::MappedRing(const RingFile& file) : ring_(map_whole(file)) { catch_bus_errors(); }

MappedRing::~MappedRing() { munmap(ring_, sizeof(Ring)); }

}  // namespace lockstep::live
