target_sources(lockstep_stages PRIVATE
  communication.cpp metric.cpp registry.cpp step_time.cpp)
