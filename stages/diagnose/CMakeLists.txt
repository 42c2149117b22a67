target_sources(lockstep_stages PRIVATE
  accounting.cpp blame.cpp diagnose.cpp peers.cpp slices.cpp slow_groups.cpp slow_ranks.cpp spikes.cpp
  survey.cpp transfers.cpp wording.cpp)
