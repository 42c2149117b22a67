lockstep_library(simulate
  SOURCES capture.cpp engine.cpp faults.cpp job.cpp kineto.cpp layout.cpp output.cpp program.cpp serving.cpp
          simulate.cpp training.cpp truth.cpp validate.cpp
  PUBLIC fmt::fmt
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::isal Threads::Threads)
