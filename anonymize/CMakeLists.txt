lockstep_library(anonymize
  SOURCES policy.cpp scrubber.cpp
  PUBLIC lockstep::core)
