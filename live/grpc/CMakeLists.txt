# A module that only `agent` and `collect` load; see transport.h. It uses nothing of the program's but headers.
set(stem ${LOCKSTEP_GENERATED}/live/grpc)
add_custom_command(
  OUTPUT ${stem}/sample.pb.cc ${stem}/collector.pb.cc ${stem}/collector.grpc.pb.cc
         ${stem}/sample.pb.h ${stem}/collector.pb.h ${stem}/collector.grpc.pb.h
  COMMAND protobuf::protoc --cpp_out=${LOCKSTEP_GENERATED} live/grpc/sample.proto live/grpc/collector.proto
  COMMAND protobuf::protoc --grpc_out=${LOCKSTEP_GENERATED} --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>
          live/grpc/collector.proto
  DEPENDS sample.proto collector.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  VERBATIM)

set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Apart, since generated code is held to none of our warnings.
add_library(lockstep_wire OBJECT ${stem}/sample.pb.cc ${stem}/collector.pb.cc ${stem}/collector.grpc.pb.cc)
target_include_directories(lockstep_wire SYSTEM PUBLIC ${LOCKSTEP_GENERATED})
target_link_libraries(lockstep_wire PUBLIC gRPC::grpc++ protobuf::libprotobuf)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(lockstep_grpc MODULE ${sources})
target_link_libraries(lockstep_grpc PRIVATE lockstep_options lockstep_wire absl::synchronization fmt::fmt PkgConfig::sodium)
set_source_files_properties(module.cpp PROPERTIES COMPILE_DEFINITIONS LOCKSTEP_VERSION="${PROJECT_VERSION}")
set_target_properties(lockstep_grpc PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/lockstep)
lockstep_install(lockstep_grpc lib/lockstep)
