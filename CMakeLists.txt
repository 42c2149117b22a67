cmake_minimum_required(VERSION 3.24)
project(lockstep VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "Finds the ranks and collectives that slow a distributed job")

option(LOCKSTEP_TESTS "Build the tests" ON)
option(LOCKSTEP_GRPC "Build the module that `lockstep agent` and `lockstep collect` need" ON)
option(LOCKSTEP_XGBOOST "Build the cause model, which `lockstep train` and `process --model` need" ON)
option(LOCKSTEP_FUZZ "Link the targets in fuzz/ with libFuzzer; see scripts/fuzz" OFF)
option(LOCKSTEP_WERROR "Treat compiler warnings as errors" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Sanitizers.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Install.cmake)

foreach(folder core anonymize schedulers mpi http storage stages whatif dashboards pipeline probes live tuning simulate cli)
  add_subdirectory(${folder})
endforeach()

lockstep_ship(share/lockstep
  LICENSE README.md cards/* dashboards/grafana/* dashboards/prometheus/alerts.yml docs/* examples/*
  live/grpc/*.proto scripts/monitor slurm/*.example slurm/*.sbatch slurm/submit)
include(cmake/Package.cmake)

if(LOCKSTEP_TESTS OR LOCKSTEP_FUZZ)
  add_subdirectory(fuzz)
endif()

if(LOCKSTEP_TESTS)
  enable_testing()
  add_subdirectory(bench)
  add_subdirectory(tests)
  if(LOCKSTEP_SANITIZERS)
    target_precompile_headers(unit_tests PRIVATE <gmock/gmock.h>)
  endif()
endif()
