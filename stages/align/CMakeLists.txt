target_sources(lockstep_stages PRIVATE
  align.cpp beats.cpp candidates.cpp clocks.cpp group_inference.cpp grouping.cpp matcher.cpp mesh.cpp pair_fit.cpp
  peers.cpp rematch.cpp series.cpp shifts.cpp signature.cpp waits.cpp windows.cpp)
