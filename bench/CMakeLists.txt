if(LOCKSTEP_GRPC)
  add_executable(collector_load collector_load.cpp)
  target_link_libraries(collector_load PRIVATE lockstep::live nlohmann_json::nlohmann_json)
  add_dependencies(collector_load lockstep_grpc)
endif()

add_executable(search_table search_table.cpp)
target_link_libraries(search_table PRIVATE lockstep::pipeline lockstep::tuning)
