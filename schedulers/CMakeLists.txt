set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS launch/batch_job.sh)
file(READ launch/batch_job.sh batch_job)
configure_file(launch/batch_job.h.in batch_job.h @ONLY)

lockstep_library(schedulers
  PUBLIC lockstep::core)
target_include_directories(lockstep_schedulers SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
