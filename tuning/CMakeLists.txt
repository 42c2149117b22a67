lockstep_library(tuning
  PUBLIC lockstep::core nlohmann_json::nlohmann_json
  PRIVATE lockstep::live lockstep::pipeline yaml-cpp)

add_subdirectory(agents)
