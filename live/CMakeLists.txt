lockstep_library(live EXCEPT grpc
  PUBLIC lockstep::core lockstep::http
  PRIVATE lockstep::stages lockstep::dashboards nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
set_source_files_properties(cluster/connection.cpp PROPERTIES COMPILE_DEFINITIONS LOCKSTEP_VERSION="${PROJECT_VERSION}")

if(LOCKSTEP_GRPC)
  add_subdirectory(grpc)
else()
  file(REMOVE ${PROJECT_BINARY_DIR}/lib/lockstep/liblockstep_grpc.so) # of an earlier configuration
endif()
