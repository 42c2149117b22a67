# The module finds liblockstep_probe.so from its own place.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py)
foreach(module ${modules})
  configure_file(${module} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/python/${module} COPYONLY)
endforeach()
