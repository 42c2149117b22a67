# What `scripts/setup --user` installs, to build Lockstep without root.
name: lockstep
channels: [conda-forge, nodefaults]
dependencies:
  - c-compiler
  - cxx-compiler
  - ccache
  - cmake
  - ninja
  - pkg-config
  - openmpi=4.1 # 5 links UCX, which adds 0.4 s to the start of every command
  - cereal
  - cli11
  - fmt
  - hdf5
  - isa-l
  - libcurl
  - libgrpc
  - libiconv
  - libmicrohttpd
  - libprotobuf
  - libsodium
  - libsqlite
  - libxgboost=*=cpu*
  - nlohmann_json
  - prometheus-cpp
  - protobuf-c
  - simdjson
  - xxhash
  - yaml-cpp
  - zlib
  - zstd
