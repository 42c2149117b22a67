lockstep_library(pipeline
  SOURCES analyse.cpp captures.cpp discover.cpp file_names.cpp folder_card.cpp hosts_file.cpp jobs.cpp plan.cpp process.cpp publish.cpp
          dump_sets.cpp hangs.cpp log_sets.cpp record_folders.cpp
          run_folders.cpp run_names.cpp shard_cache.cpp
  PUBLIC lockstep::anonymize lockstep::dashboards lockstep::schedulers lockstep::stages lockstep::storage)
