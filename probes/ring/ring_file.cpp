#include "probes/ring/ring_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <chrono>
#include <cstdio>

#include "probes/launch.h"
#include "probes/system.h"

namespace lockstep::probes {
namespace {

void copy_text(std::array<char, 128>& to, std::string_view text) { text.copy(to.data(), to.size() - 1); }

Identity identify(int32_t rank, int32_t world_size, const char* launch) {
  const std::chrono::nanoseconds since_epoch = std::chrono::system_clock::now().time_since_epoch();
  const int64_t epoch_ns = since_epoch.count() - now_ns();
  Identity identity{.magic = kRingMagic,
                    .id = unique_number(),
                    .pid = getpid(),
                    .epoch_ns = epoch_ns,
                    .rank = rank,
                    .world_size = world_size};

  std::array<char, 128> system_name{};
  gethostname(system_name.data(), system_name.size() - 1);
  copy_text(identity.job, first_set({"LOCKSTEP_JOB", "SLURM_JOB_ID"}, ""));
  copy_text(identity.launch, launch == nullptr ? "" : launch);
  copy_text(identity.host, first_set({"LOCKSTEP_HOST", "SLURMD_NODENAME"}, system_name.data()));
  return identity;
}

// Whoever can write to the folder can put files in the job's way.
bool is_private(const std::string& folder) {
  struct stat status{};
  return stat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() && (status.st_mode & S_IWOTH) == 0;
}

// Never as descriptor 0, 1 or 2: a job that was started with one of them closed would print into the ring.
int create_file(const std::string& path) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0 || file > STDERR_FILENO) return file;
  const int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(file);
  if (moved < 0) unlink(path.c_str());
  return moved;
}

// The pages are reserved first, since touching one that a full /dev/shm cannot give would raise SIGBUS.
Ring* lock_and_map(int file) {
  const flock whole{.l_type = F_WRLCK};
  if (fcntl(file, F_SETLK, &whole) != 0 || posix_fallocate(file, 0, sizeof(Ring)) != 0) return nullptr;
  void* memory = mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<Ring*>(memory);
}

}  // namespace

Ring* create_ring(int32_t rank, int32_t world_size, const char* launch) {
  const std::string folder = ring_folder();
  if (!is_private(folder) || !may_write(sizeof(Ring))) return nullptr;

  const Identity identity = identify(rank, world_size, launch);
  const std::string draft = folder + '/' + std::to_string(identity.id);
  const int file = create_file(draft);
  if (file < 0) return nullptr;
  if (Ring* ring = lock_and_map(file)) {
    ring->identity = identity;
    if (std::rename(draft.c_str(), (draft + std::string(kRingSuffix)).c_str()) == 0) return ring;
    munmap(ring, sizeof(Ring));
  }
  unlink(draft.c_str());
  close(file);
  return nullptr;
}

}  // namespace lockstep::probes
