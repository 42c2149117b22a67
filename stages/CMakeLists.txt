lockstep_library(stages
  PUBLIC lockstep::core
  PRIVATE Iconv::Iconv nlohmann_json::nlohmann_json PkgConfig::isal PkgConfig::zstd simdjson::simdjson
          SQLite3::SQLite3 yaml-cpp ${CMAKE_DL_LIBS})

if(LOCKSTEP_XGBOOST)
  # It is loaded on first use, by its soname, since a node may lack the link that is only for building.
  list(GET xgboost_LINK_LIBRARIES 0 xgboost_library)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${xgboost_library} OUTPUT_VARIABLE headers)
  if(headers MATCHES "SONAME +([^\n]+)")
    cmake_path(REPLACE_FILENAME xgboost_library ${CMAKE_MATCH_1})
  endif()
  target_include_directories(lockstep_stages SYSTEM PRIVATE ${xgboost_INCLUDE_DIRS})
  set_source_files_properties(diagnose/xgboost_library.cpp PROPERTIES
    COMPILE_DEFINITIONS LOCKSTEP_XGBOOST_LIBRARY="${xgboost_library}")
  set_source_files_properties(diagnose/no_cause_model.cpp PROPERTIES HEADER_FILE_ONLY ON)
else()
  set_source_files_properties(diagnose/cause_model.cpp diagnose/xgboost_library.cpp PROPERTIES HEADER_FILE_ONLY ON)
endif()

# The standard workloads are compiled in, so that the program needs nothing beside it.
file(READ ${PROJECT_SOURCE_DIR}/cards/workloads.yaml workloads_yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cards/workloads.yaml)
configure_file(card/workloads_file.cpp.in workloads_file.cpp @ONLY)
target_sources(lockstep_stages PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/workloads_file.cpp)
