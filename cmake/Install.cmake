# An installation is bin/lockstep, lib/lockstep/ and share/lockstep/. The program finds the two folders from its own
# place, so these names are fixed and the whole can be moved. The build's folder has them too, beside the program.

# A program or library. It finds those outside the system's folders, such as a site's MPI, without LD_LIBRARY_PATH.
# It is linked as it will be installed: CMake would otherwise pad its search path with empty entries, each of which
# means the working directory.
function(lockstep_install target destination)
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} DESTINATION ${destination})
endfunction()

add_custom_target(shipped_files ALL)

# lockstep_ship(DESTINATION PATTERN...): files that go unchanged into both, under their paths from this folder.
# A pattern with * takes in subfolders.
function(lockstep_ship destination)
  set(files ${ARGN})
  set(patterns ${ARGN})
  list(FILTER files EXCLUDE REGEX "[*]")
  list(FILTER patterns INCLUDE REGEX "[*]")
  if(patterns)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
    list(APPEND files ${found})
  endif()
  list(FILTER files EXCLUDE REGEX "__pycache__")
  foreach(file ${files})
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${file})
    set(copy ${PROJECT_BINARY_DIR}/${destination}/${file})
    add_custom_command(OUTPUT ${copy} COMMAND ${CMAKE_COMMAND} -E copy ${source} ${copy} DEPENDS ${source} VERBATIM)
    list(APPEND copies ${copy})

    cmake_path(GET file PARENT_PATH folder)
    file(READ ${source} start LIMIT 2 HEX)
    if(start STREQUAL 2321) # "#!"
      install(PROGRAMS ${file} DESTINATION ${destination}/${folder})
    else()
      install(FILES ${file} DESTINATION ${destination}/${folder})
    endif()
  endforeach()
  file(RELATIVE_PATH here ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(MAKE_C_IDENTIFIER ship_${here} target)
  add_custom_target(${target} DEPENDS ${copies})
  add_dependencies(shipped_files ${target})
endfunction()
