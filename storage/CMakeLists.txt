lockstep_library(storage
  PUBLIC lockstep::core
  PRIVATE HDF5::HDF5 PkgConfig::isal SQLite3::SQLite3)
