lockstep_library(whatif
  PUBLIC lockstep::core lockstep::stages
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::protobuf_c)

# Protobuf's C runtime, since the C++ one would bring Abseil's libraries into every start.
set(messages ${LOCKSTEP_GENERATED}/whatif/chakra/messages.pb-c)
add_custom_command(
  OUTPUT ${messages}.c ${messages}.h
  COMMAND ${PROTOC} --plugin=${PROTOC_GEN_C} --c_out=${LOCKSTEP_GENERATED} whatif/chakra/messages.proto
  DEPENDS chakra/messages.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  VERBATIM)
target_sources(lockstep_whatif PRIVATE ${messages}.c)
set_source_files_properties(${messages}.c PROPERTIES COMPILE_FLAGS -w SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(${messages}.c chakra/messages.cpp PROPERTIES
  COMPILE_OPTIONS "-isystem;${LOCKSTEP_GENERATED}")
