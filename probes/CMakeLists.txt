# These are loaded into users' jobs, so they need nothing but the C library, export only what they must,
# and are never built with sanitizers, whose runtime has to come first in a process.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lockstep)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# lockstep_probe_library(TARGET FOLDER): a shared library of every source file in the folder.
function(lockstep_probe_library target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${target} SHARED ${sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE ${LOCKSTEP_COMPILE_OPTIONS} -fno-plt -fno-semantic-interposition)
  # Other threads may still record while a library is being unloaded.
  target_link_options(${target} PRIVATE -Wl,-z,nodelete)
  # The system's C++ library, once loaded, would stand in for a newer one that the job brings along.
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_options(${target} PRIVATE
    -static-libstdc++ -static-libgcc -Wl,--gc-sections,--no-undefined,--version-script=${exports})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports} INSTALL_RPATH $ORIGIN)
  lockstep_install(${target} lib/lockstep)
endfunction()

lockstep_probe_library(lockstep_probe ring)

lockstep_probe_library(lockstep_mpi_probe mpi)
set_target_properties(lockstep_mpi_probe PROPERTIES OUTPUT_NAME lockstep_mpi)
target_link_libraries(lockstep_mpi_probe PRIVATE lockstep_probe ${CMAKE_DL_LIBS})
# MPI's header without its library.
target_include_directories(lockstep_mpi_probe SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
target_compile_definitions(lockstep_mpi_probe PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS})
# What a job's error handler throws must pass through without meeting our copy of the unwinder.
target_compile_options(lockstep_mpi_probe PRIVATE -fno-exceptions)

lockstep_probe_library(lockstep_nccl_probe nccl)
set_target_properties(lockstep_nccl_probe PROPERTIES OUTPUT_NAME nccl-profiler-lockstep)
target_link_libraries(lockstep_nccl_probe PRIVATE lockstep_probe lockstep_agreement nlohmann_json::nlohmann_json)

add_library(lockstep_agreement STATIC agreement/folder_board.cpp agreement/leader.cpp agreement/member.cpp)
set_target_properties(lockstep_agreement PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(lockstep_agreement PUBLIC lockstep_tuner)
target_compile_options(lockstep_agreement PRIVATE ${LOCKSTEP_COMPILE_OPTIONS})

add_executable(mpi_job ${PROJECT_SOURCE_DIR}/examples/mpi_job.c)
set_target_properties(mpi_job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_compile_options(mpi_job PRIVATE ${LOCKSTEP_COMPILE_OPTIONS})
target_link_libraries(mpi_job PRIVATE MPI::MPI_C)
add_subdirectory(python)

# The tuner's logic, which each library's plugin links.
file(GLOB tuner_sources CONFIGURE_DEPENDS tuner/*.cpp)
add_library(lockstep_tuner STATIC ${tuner_sources})
set_target_properties(lockstep_tuner PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_include_directories(lockstep_tuner PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_options(lockstep_tuner PRIVATE ${LOCKSTEP_COMPILE_OPTIONS})

# It needs Open MPI's header. In a job with another MPI it passes every call on.
include(CheckSymbolExists)
set(CMAKE_REQUIRED_INCLUDES ${MPI_C_INCLUDE_DIRS})
check_symbol_exists(OPEN_MPI mpi.h LOCKSTEP_HAS_OPEN_MPI)
if(LOCKSTEP_HAS_OPEN_MPI)
  lockstep_probe_library(lockstep_mpi_tuner mpi_tuner)
  target_sources(lockstep_mpi_tuner PRIVATE mpi/library.cpp)
  target_link_libraries(lockstep_mpi_tuner PRIVATE lockstep_tuner ${CMAKE_DL_LIBS})
  target_include_directories(lockstep_mpi_tuner SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
  target_compile_definitions(lockstep_mpi_tuner PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS})
  target_compile_options(lockstep_mpi_tuner PRIVATE -fno-exceptions)
else()
  file(REMOVE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/liblockstep_mpi_tuner.so) # of an earlier configuration
endif()
