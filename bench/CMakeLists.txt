add_executable(collector_load collector_load.cpp)
target_link_libraries(collector_load PRIVATE lockstep::live nlohmann_json::nlohmann_json)
add_dependencies(collector_load lockstep_grpc)
