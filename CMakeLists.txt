cmake_minimum_required(VERSION 3.22)
# C is enabled because FindHDF5 needs it.
project(lockstep VERSION 0.1.0 LANGUAGES C CXX)

option(LOCKSTEP_TESTS "Build the tests" ON)
option(LOCKSTEP_GRPC "Build the module that `lockstep agent` and `lockstep collect` need" ON)
option(LOCKSTEP_FUZZ "Link the targets in fuzz/ with libFuzzer; see scripts/fuzz" OFF)
option(LOCKSTEP_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Sanitizers.cmake)
include(cmake/Dependencies.cmake)

foreach(folder core anonymize schedulers mpi http storage stages whatif dashboards pipeline probes live tuning simulate cli)
  add_subdirectory(${folder})
endforeach()

if(LOCKSTEP_TESTS AND LOCKSTEP_GRPC)
  add_subdirectory(bench)
endif()

if(LOCKSTEP_TESTS OR LOCKSTEP_FUZZ)
  add_subdirectory(fuzz)
endif()

if(LOCKSTEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(LOCKSTEP_SANITIZERS)
    target_precompile_headers(unit_tests PRIVATE <gmock/gmock.h>)
  endif()
endif()
