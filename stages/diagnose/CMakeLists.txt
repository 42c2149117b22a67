target_sources(lockstep_stages PRIVATE
  accounting.cpp blame.cpp cause_model.cpp cost.cpp diagnose.cpp features.cpp heavy_stages.cpp kernel_speed.cpp
  labels.cpp lone_stages.cpp onset.cpp pauses.cpp peers.cpp profile.cpp roles.cpp slices.cpp slow_groups.cpp
  slow_ranks.cpp spikes.cpp standings.cpp survey.cpp symptoms.cpp training.cpp transfers.cpp verdict.cpp wandering.cpp
  wording.cpp)
target_link_libraries(lockstep_stages PRIVATE PkgConfig::xgboost)
