# Like the probes, these are never built with sanitizers: some replace malloc, and others run under LD_PRELOAD.
find_package(Threads REQUIRED)
add_compile_options(${LOCKSTEP_COMPILE_OPTIONS})
include_directories(${PROJECT_SOURCE_DIR})

add_library(nccl_stand_in STATIC nccl_ranks.cpp nccl_stand_in.cpp)
target_link_libraries(nccl_stand_in PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(nccl_stand_in PRIVATE "PLUGIN_PATH=\"$<TARGET_FILE:lockstep_nccl_probe>\"")
add_dependencies(nccl_stand_in lockstep_nccl_probe)

add_executable(nccl_job nccl_job.cpp)
target_link_libraries(nccl_job PRIVATE nccl_stand_in)
add_executable(nccl_tuned_job nccl_tuned_job.cpp)
target_link_libraries(nccl_tuned_job PRIVATE nccl_stand_in)

add_executable(agreement_tests agreement_test.cpp)
target_link_libraries(agreement_tests PRIVATE lockstep_agreement GTest::gmock_main rapidcheck)
gtest_discover_tests(agreement_tests DISCOVERY_TIMEOUT 60 PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1" TIMEOUT 120)

add_library(own_ring STATIC own_ring.cpp)

add_library(six_settings STATIC six_settings.cpp)
target_link_libraries(six_settings PUBLIC lockstep_tuner)
add_executable(tuner_model ${PROJECT_SOURCE_DIR}/bench/tuner_model.cpp)
target_link_libraries(tuner_model PRIVATE six_settings)

add_executable(probe_tests allocations.cpp nccl_test.cpp ring_test.cpp tuner_test.cpp)
target_link_libraries(probe_tests PRIVATE lockstep_probe nccl_stand_in own_ring six_settings GTest::gmock_main)
gtest_discover_tests(probe_tests DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 120)

# Loaded late and privately, as Python loads mpi4py.
add_library(mpi_scenes SHARED mpi_scenes.cpp)
target_link_libraries(mpi_scenes PRIVATE MPI::MPI_CXX Threads::Threads)

add_library(foreign_mpi SHARED foreign_mpi.c)

add_executable(probe_cost ${PROJECT_SOURCE_DIR}/bench/probe_cost.cpp)
target_link_libraries(probe_cost PRIVATE nccl_stand_in own_ring MPI::MPI_CXX)

add_library(checked_collectives SHARED checked_collectives.cpp)
target_link_libraries(checked_collectives PRIVATE MPI::MPI_CXX Threads::Threads)

add_executable(tuning_job ${PROJECT_SOURCE_DIR}/bench/tuning_job.cpp)
target_link_libraries(tuning_job PRIVATE MPI::MPI_CXX)
