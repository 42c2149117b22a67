file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(lockstep ${sources})
target_link_libraries(lockstep PRIVATE lockstep::live lockstep::mpi lockstep::pipeline lockstep::simulate lockstep::tuning CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS LOCKSTEP_VERSION="${PROJECT_VERSION}")
set_target_properties(lockstep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# What it loads, or makes a job load, from lib/lockstep.
get_property(probe_targets DIRECTORY ${PROJECT_SOURCE_DIR}/probes PROPERTY BUILDSYSTEM_TARGETS)
add_dependencies(lockstep ${probe_targets})
if(LOCKSTEP_GRPC)
  add_dependencies(lockstep lockstep_grpc)
endif()
