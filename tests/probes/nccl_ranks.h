#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

// What the jobs that play NCCL's part have in common: options, and a process for each rank.
namespace lockstep::probes::nccl {

class Options {
 public:
  // Throws on an option that has no default.
  Options(std::span<char*> words, std::map<std::string, std::string> defaults);

  [[nodiscard]] const std::string& text(const std::string& name) const { return values_.at(name); }
  [[nodiscard]] int whole(const std::string& name) const { return std::stoi(text(name)); }
  [[nodiscard]] double real(const std::string& name) const { return std::stod(text(name)); }

 private:
  std::map<std::string, std::string> values_;
};

// Zeros that the ranks will share.
void* shared_memory(size_t bytes);

// Returns the exit status, in the ranks' processes too. The first rank to fail ends the job.
int run_ranks(int ranks, const std::function<void(int rank)>& run_rank);

}  // namespace lockstep::probes::nccl
