lockstep_library(core
  SOURCES card.cpp exchange.cpp file.cpp hash.cpp intervals.cpp rank_set.cpp statistics.cpp text.cpp
          threads.cpp units.cpp
  PUBLIC cereal::cereal fmt::fmt Threads::Threads
  PRIVATE PkgConfig::xxhash)
