set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, RelWithDebInfo or Debug" FORCE)
endif()
# No -march=native: the nodes of a cluster differ, and simdjson and ISA-L pick their SIMD at run time.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # The base directory lets checkouts in different places share one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

# What protoc writes.
set(LOCKSTEP_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${LOCKSTEP_GENERATED})

# Without -ffp-contract=off, nodes with and without fused multiply-add could round differently.
set(LOCKSTEP_COMPILE_OPTIONS
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
  -ffp-contract=off $<$<BOOL:${LOCKSTEP_WERROR}>:-Werror>)
add_library(lockstep_options INTERFACE)
target_include_directories(lockstep_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(lockstep_options INTERFACE ${LOCKSTEP_COMPILE_OPTIONS})

# lockstep_library(NAME [EXCEPT subfolder] [PUBLIC libraries...] [PRIVATE libraries...]): every source file in and
# below the folder.
function(lockstep_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXCEPT "PUBLIC;PRIVATE")
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)
  if(arg_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "^${arg_EXCEPT}/")
  endif()
  add_library(lockstep_${name} STATIC ${sources})
  add_library(lockstep::${name} ALIAS lockstep_${name})
  target_link_libraries(lockstep_${name} PUBLIC lockstep_options ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()
