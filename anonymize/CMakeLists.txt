lockstep_library(anonymize
  SOURCES card_scrubber.cpp policy.cpp scrubber.cpp
  PUBLIC lockstep::core)
