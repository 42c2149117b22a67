#pragma once

// The most that a tuning file or a flag may ask for.
namespace lockstep::search {

constexpr int kMaxTrials = 1'000'000;
constexpr int kMaxRepeats = 1000;
constexpr int kMaxParallel = 1000;

}  // namespace lockstep::search
