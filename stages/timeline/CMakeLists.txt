target_sources(lockstep_stages PRIVATE
  calls.cpp issuing_spans.cpp launches.cpp steps.cpp timeline.cpp workload.cpp)
