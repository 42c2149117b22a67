# scripts/setup installs all of these from Debian, and with --user from conda-forge.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED COMPONENTS C CXX)
# Where there is a static HDF5, it keeps the two dozen libraries of its S3 driver out of every start.
option(HDF5_USE_STATIC_LIBRARIES "Link HDF5 statically if that is installed" ON)
find_package(HDF5 1.10.7 REQUIRED COMPONENTS C)
find_package(CURL REQUIRED)
find_package(Iconv REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

find_package(cereal CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(prometheus-cpp CONFIG REQUIRED)
find_package(simdjson CONFIG REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_program(PROTOC protoc REQUIRED)
find_program(PROTOC_GEN_C protoc-gen-c REQUIRED)

# Newer releases have moved fmt::format out of fmt/core.h, and fmt::join out of fmt/format.h. This gives every file the
# same declarations under each, so that what builds with Debian's builds with conda-forge's.
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  target_compile_options(fmt::fmt INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include fmt/ranges.h>")
endif()
if(NOT TARGET SQLite3::SQLite3) # its name from CMake 4.3 on
  add_library(SQLite3::SQLite3 ALIAS SQLite::SQLite3)
endif()
# Before 0.8, its target has no namespace.
if(NOT TARGET yaml-cpp)
  add_library(yaml-cpp ALIAS yaml-cpp::yaml-cpp)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(microhttpd REQUIRED IMPORTED_TARGET libmicrohttpd>=0.9.71)
pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)

if(LOCKSTEP_GRPC)
  # Newer releases bring a package of their own, which knows what they need. Debian 12's does not.
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf MODULE)
  endif()
  find_package(gRPC CONFIG)
  if(NOT (Protobuf_FOUND AND gRPC_FOUND))
    message(FATAL_ERROR "gRPC was not found. Install it, or leave out `agent` and `collect` with -DLOCKSTEP_GRPC=OFF.")
  endif()
endif()

if(LOCKSTEP_XGBOOST)
  pkg_check_modules(xgboost xgboost)
  if(NOT xgboost_FOUND)
    message(FATAL_ERROR "XGBoost was not found. Install it, or leave out the cause model with -DLOCKSTEP_XGBOOST=OFF.")
  endif()
endif()
