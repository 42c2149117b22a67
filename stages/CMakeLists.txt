lockstep_library(stages
  PUBLIC lockstep::core
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::isal PkgConfig::zstd simdjson::simdjson yaml-cpp)
foreach(stage parse timeline align metrics diagnose hang)
  add_subdirectory(${stage})
endforeach()
