#pragma once

#include "probes/nccl/interface.h"

// As much of NCCL's tuner interface as the plugin uses. Version 4 came with NCCL 2.24, 5 with 2.28 and 6 with
// 2.30. NCCL numbers functions, algorithms and protocols here, and names them to the profiler.
namespace lockstep::probes::nccl {

using TunerInitV4 = Result(size_t size, size_t nodes, void* logger, void** context);
using TunerInitV5 = Result(void** context, uint64_t id, size_t size, size_t nodes, void* logger,
                           void* domains, void* constants);

// NCCL declares `costs` as float**, but passes one flat table with a row for each algorithm. `bytes` is the
// whole buffer's, summed over calls of like size in one ncclGroupStart.
using Query = Result(void* context, int function, size_t bytes, int pipelined, float* costs, int algorithms,
                     int protocols, int is_registered, int* channels);

// Asked up to three times for each task, after all queries of its group. `bytes` is one channel's share.
using ChunkQuery = Result(void* context, int function, size_t bytes, int algorithm, int protocol,
                          int channels, size_t* chunk_bytes);

template <class Init>
struct TunerPlugin {
  const char* name;
  Init* init;  // once for each communicator, after the profiler's and on the same thread
  Query* query;
  Result (*finalize)(void* context);
};
using TunerV4 = TunerPlugin<TunerInitV4>;
using TunerV5 = TunerPlugin<TunerInitV5>;

struct TunerV6 {
  TunerV5 v5;
  ChunkQuery* query_chunk;
};

}  // namespace lockstep::probes::nccl
