target_sources(lockstep_stages PRIVATE
  align.cpp candidates.cpp clocks.cpp group_inference.cpp grouping.cpp matcher.cpp pair_fit.cpp series.cpp
  signature.cpp waits.cpp)
