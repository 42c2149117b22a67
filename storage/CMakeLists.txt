lockstep_library(storage
  SOURCES chunk_codec.cpp hdf5.cpp output_folder.cpp results_file.cpp shard.cpp
  PUBLIC lockstep::core
  PRIVATE HDF5::HDF5 PkgConfig::isal)
