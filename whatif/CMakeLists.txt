lockstep_library(whatif
  PUBLIC lockstep::core lockstep::stages
  PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(lockstep_whatif SYSTEM PRIVATE ${protozero_INCLUDE_DIR})
