lockstep_library(mpi
  SOURCES mpi_exchange.cpp session.cpp
  PUBLIC lockstep::core
  PRIVATE MPI::MPI_CXX)
