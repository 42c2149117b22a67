#include "live/counters/sampler.h"

#include <fstream>

namespace lockstep::live {

class Sampler::Sources {
 public:
  SamplerSettings settings;
};

Sampler::Sampler(SamplerSettings settings) : sources_(std::make_unique<Sources>(std::move(settings))) {}
Sampler::~Sampler() = default;

std::vector<Sample> Sampler::sample(std::span<const pid_t> ranks) {
  std::vector<Sample> samples;
  for (const pid_t pid : ranks) {
    std::string stat;
    std::getline(std::ifstream(sources_->settings.proc / std::to_string(pid) / "stat"), stat, '\0');
    const size_t name_end = stat.rfind(") ");
    const char letter = name_end == std::string::npos ? 'X' : stat[name_end + 2];
    ProcessState& state = samples.emplace_back().state;
    if (letter == 'R') state = ProcessState::kRunning;
    if (letter == 'S') state = ProcessState::kSleeping;
    if (letter == 'D') state = ProcessState::kInDiskWait;
    if (letter == 'T' || letter == 't') state = ProcessState::kStopped;
    if (letter == 'Z' || letter == 'X') state = ProcessState::kGone;
  }
  return samples;
}

}  // namespace lockstep::live
