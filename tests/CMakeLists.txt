# The C++ tests. scripts/test also runs the Python ones, which drive the built program.
find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
include(GoogleTest)

# Found by name, since a test that is missing from a list passes in silence.
file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
list(FILTER unit_sources EXCLUDE REGEX "/tests/(mpi|probes)/")
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE lockstep::live lockstep::pipeline lockstep::tuning GTest::gmock_main rapidcheck)
gtest_discover_tests(unit_tests DISCOVERY_TIMEOUT 60 PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 600)

add_library(mock_nvml MODULE live/mock_nvml.cpp)
target_link_libraries(mock_nvml PRIVATE lockstep_options)
if(LOCKSTEP_SANITIZERS)
  # Like the real library, it is called by its ABI, through types that its caller declares for itself.
  set_source_files_properties(live/mock_nvml.cpp PROPERTIES
    COMPILE_OPTIONS -fno-sanitize=function SKIP_PRECOMPILE_HEADERS ON)
endif()
add_dependencies(unit_tests mock_nvml)
set_source_files_properties(live/sampler_test.cpp PROPERTIES COMPILE_DEFINITIONS "MOCK_NVML=\"$<TARGET_FILE:mock_nvml>\"")

add_executable(launch_driver schedulers/launch_driver.cpp)
target_link_libraries(launch_driver PRIVATE lockstep::schedulers)

add_executable(mpi_tests mpi/exchange_test.cpp)
target_link_libraries(mpi_tests PRIVATE lockstep::mpi lockstep::schedulers GTest::gmock)
add_test(NAME MpiExchange.OnThreeProcesses COMMAND ${MPIEXEC_EXECUTABLE} -n 3 $<TARGET_FILE:mpi_tests>)
set_tests_properties(MpiExchange.OnThreeProcesses PROPERTIES TIMEOUT 120 ENVIRONMENT
  "OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;OMPI_MCA_rmaps_base_oversubscribe=1")

add_subdirectory(probes)
