# The C++ tests. scripts/test also runs the Python ones, which drive the built program.
find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

add_executable(unit_tests
  anonymize/policy_test.cpp
  core/intervals_test.cpp core/rank_set_test.cpp core/statistics_test.cpp core/text_test.cpp
  pipeline/hosts_file_test.cpp pipeline/file_names_test.cpp
  schedulers/work_queue_test.cpp
  stages/align/align_test.cpp stages/diagnose/blame_test.cpp stages/metrics/metrics_test.cpp
  stages/parse/classify_test.cpp stages/parse/json_text_test.cpp stages/parse/reader_test.cpp
  stages/timeline/timeline_test.cpp
  storage/output_folder_test.cpp storage/shard_test.cpp
  support/traces.cpp)
target_link_libraries(unit_tests PRIVATE lockstep::pipeline GTest::gmock_main rapidcheck)
gtest_discover_tests(unit_tests DISCOVERY_TIMEOUT 60 PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 120)

add_executable(mpi_tests mpi/exchange_test.cpp)
target_link_libraries(mpi_tests PRIVATE lockstep::mpi lockstep::schedulers GTest::gmock)
add_test(NAME MpiExchange.OnThreeProcesses COMMAND ${MPIEXEC_EXECUTABLE} -n 3 $<TARGET_FILE:mpi_tests>)
set_tests_properties(MpiExchange.OnThreeProcesses PROPERTIES TIMEOUT 120 ENVIRONMENT
  "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;OMPI_MCA_rmaps_base_oversubscribe=1")
