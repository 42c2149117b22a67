lockstep_library(pipeline
  PUBLIC lockstep::anonymize lockstep::dashboards lockstep::http lockstep::schedulers lockstep::stages lockstep::storage
         lockstep::whatif
  PRIVATE nlohmann_json::nlohmann_json ZLIB::ZLIB)
