#include "tests/probes/own_ring.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <filesystem>
#include <stdexcept>

namespace lockstep::probes {

OwnRing::OwnRing(void (*open)()) {
  std::string folder = "/dev/shm/lockstep-test-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::runtime_error("cannot make " + folder);
  setenv("LOCKSTEP_RINGS", folder.c_str(), 1);
  open();
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    const int file = ::open(entry.path().c_str(), O_RDWR | O_CLOEXEC);
    void* memory = mmap(nullptr, sizeof(Ring), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory != MAP_FAILED) ring_ = static_cast<Ring*>(memory);
    close(file);
  }
  std::filesystem::remove_all(folder);
  if (ring_ == nullptr) throw std::runtime_error("no probe has made a ring");
}

std::vector<Call> OwnRing::drain() {
  std::vector<Call> calls;
  uint64_t row = ring_->tail;
  for (; ring_->queue[row % kQueueRows].stamp == row + 1; ++row)
    calls.push_back(ring_->queue[row % kQueueRows].call);
  ring_->tail = row;
  return calls;
}

std::vector<Call> OwnRing::in_flight() const {
  std::vector<Call> calls;
  for (const Slot& seat : ring_->seats) {
    if (seat.stamp != Slot::kFree) calls.push_back(seat.call);
  }
  return calls;
}

}  // namespace lockstep::probes
