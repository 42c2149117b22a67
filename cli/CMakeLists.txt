add_executable(lockstep forget.cpp main.cpp metric.cpp metrics.cpp process.cpp progress.cpp simulate.cpp train.cpp)
target_link_libraries(lockstep PRIVATE lockstep::mpi lockstep::pipeline lockstep::simulate CLI11::CLI11)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS LOCKSTEP_VERSION="${PROJECT_VERSION}")
set_target_properties(lockstep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
