#pragma once

#include <random>

#include "probes/tuner/tuner.h"

// A made-up collective whose time depends on NCCL's six settings. It has the shape that AutoCCL reports:
// about one minimum along each numeric setting, at a place that depends on the others. It is no model of any
// real machine.
namespace lockstep::probes::tuner {

class SixSettings {
 public:
  // The seed draws the message's size, the group, the links and how much the job's kernels interfere. Calls
  // scatter by `noise`, drift by as much, and one in thirty takes up to five times as long.
  SixSettings(uint64_t seed, double noise);

  static Space space();
  static std::vector<Setting> all_settings();

  [[nodiscard]] double true_seconds(const Setting& setting) const;
  [[nodiscard]] double best_seconds() const;
  // Times one round for the tuner.
  void play_round(Tuner& tuner);
  // Returns whether it settled within so many rounds.
  bool settle(Tuner& tuner, int rounds = 5000);

  double link_rate;  // bytes/s

 private:
  double between(double least, double most);

  std::mt19937_64 dice_;
  double noise_;
  double bytes_, ranks_, hop_seconds_, thread_rate_, interference_, chunk_seconds_;
  std::array<double, 3> algorithm_efficiency_;
  double copy_penalty_;
  double drift_ = 0;
  double job_seconds_ = 0;
};

}  // namespace lockstep::probes::tuner
