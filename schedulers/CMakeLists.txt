lockstep_library(schedulers
  SOURCES work_queue.cpp
  PUBLIC lockstep::core)
