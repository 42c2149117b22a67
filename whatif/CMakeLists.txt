lockstep_library(whatif
  PUBLIC lockstep::core lockstep::stages
  PRIVATE nlohmann_json::nlohmann_json)
