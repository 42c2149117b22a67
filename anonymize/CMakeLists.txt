lockstep_library(anonymize
  PUBLIC lockstep::core
  PRIVATE PkgConfig::sodium yaml-cpp)

# The allow-list is compiled in, so that the program needs nothing beside it.
file(READ public_words.txt public_words)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS public_words.txt)
configure_file(public_words.cpp.in public_words.cpp @ONLY)
target_sources(lockstep_anonymize PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/public_words.cpp)
