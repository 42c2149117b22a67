target_sources(lockstep_stages PRIVATE
  channels.cpp disagreement.cpp failed_calls.cpp findings.cpp hang.cpp logged_job.cpp logged_stalls.cpp
  origins.cpp standing.cpp standstill.cpp wait_graph.cpp waiting_time.cpp)
