lockstep_library(pipeline
  SOURCES analyse.cpp captures.cpp discover.cpp dump_sets.cpp file_names.cpp folder_card.cpp hangs.cpp hosts_file.cpp
          jobs.cpp log_sets.cpp model_file.cpp plan.cpp process.cpp publish.cpp record_folders.cpp replicas.cpp
          run_folders.cpp run_names.cpp shard_cache.cpp
  PUBLIC lockstep::anonymize lockstep::dashboards lockstep::schedulers lockstep::stages lockstep::storage)
