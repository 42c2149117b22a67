#include "tests/probes/nccl_ranks.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>

namespace lockstep::probes::nccl {

Options::Options(std::span<char*> words, std::map<std::string, std::string> defaults)
    : values_(std::move(defaults)) {
  if (words.size() % 2 != 0) throw std::invalid_argument("an option lacks its value");
  for (size_t at = 0; at < words.size(); at += 2) values_.at(words[at]) = words[at + 1];
}

void* shared_memory(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::invalid_argument("no memory for so many ranks");
  return memory;
}

int run_ranks(int ranks, const std::function<void(int rank)>& run_rank) {
  for (int rank = 0; rank < ranks; ++rank) {
    const pid_t child = fork();
    if (child < 0) throw std::runtime_error("cannot start a rank");
    if (child > 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    run_rank(rank);
    return 0;
  }
  for (int status = 0; wait(&status) > 0;) {
    if (status != 0) return 1;
  }
  return 0;
}

}  // namespace lockstep::probes::nccl
