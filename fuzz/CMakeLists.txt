# NAME_target.cpp becomes NAME_fuzzer in the fuzz preset. Elsewhere it becomes NAME_replay, which a test runs on the
# seeds.
set(root ${PROJECT_SOURCE_DIR})
add_library(fuzz_harness STATIC harness.cpp traces.cpp)

if(LOCKSTEP_FUZZ)
  # Only what the targets reach, a third of the program. The linker drops the functions in it that need more.
  set(patterns
    anonymize/* core/* stages/parse/* storage/sql/*
    pipeline/file_names pipeline/hosts_file pipeline/metric_files pipeline/rank_tables pipeline/placement
    pipeline/rank_events pipeline/outlets/repairs
    simulate/job
    stages/card/lint* stages/card/suggest stages/card/vocabulary
    stages/diagnose/labels stages/timeline/launches)
  list(TRANSFORM patterns REPLACE ".+" "${root}/\\0.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(lockstep_fuzzed STATIC ${sources} ${PROJECT_BINARY_DIR}/stages/workloads_file.cpp)
  target_link_libraries(lockstep_fuzzed PUBLIC lockstep_options
    fmt::fmt PkgConfig::xxhash PkgConfig::isal PkgConfig::zstd simdjson::simdjson SQLite3::SQLite3 yaml-cpp)
  target_link_libraries(fuzz_harness PUBLIC lockstep_fuzzed)
  target_link_options(fuzz_harness INTERFACE -fsanitize=fuzzer)
  set(suffix fuzzer)
else()
  target_sources(fuzz_harness PRIVATE replay.cpp)
  target_link_libraries(fuzz_harness PUBLIC lockstep::pipeline lockstep::simulate SQLite3::SQLite3)
  set(suffix replay)
endif()

file(GLOB targets CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_target.cpp)
foreach(source ${targets})
  string(REPLACE target.cpp ${suffix} program ${source})
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE fuzz_harness)
endforeach()
