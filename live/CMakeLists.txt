lockstep_library(live
  PUBLIC lockstep::core lockstep::http
  PRIVATE lockstep::stages lockstep::dashboards nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
