# These are loaded into users' jobs, so they link nothing but the standard library, export only what they must,
# and are never built with sanitizers, whose runtime has to come first in a process.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lockstep)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# lockstep_probe_library(TARGET FOLDER): a shared library of every source file in the folder.
function(lockstep_probe_library target folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${target} SHARED ${sources})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_options(${target} PRIVATE ${LOCKSTEP_COMPILE_OPTIONS})
  # Other threads may still record while a library is being unloaded.
  target_link_options(${target} PRIVATE -Wl,-z,nodelete)
endfunction()

lockstep_probe_library(lockstep_probe ring)
