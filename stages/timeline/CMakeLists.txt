target_sources(lockstep_stages PRIVATE
  calls.cpp launches.cpp steps.cpp timeline.cpp)
