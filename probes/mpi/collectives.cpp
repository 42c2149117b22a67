// Collectives. Many of their arguments count only at the root, or only without MPI_IN_PLACE, and may be
// garbage otherwise. So each size is taken from the side that counts on this rank.

#include <numeric>

#include "probes/mpi/intercept.h"
#include "probes/mpi/requests.h"

namespace lockstep::probes::mpi {
namespace {

using Buffer = const void*;
using Counts = const int*;
using Type = MPI_Datatype;

constexpr int32_t kEven = 0;
constexpr Payload kUnknownPayload{kUnknownBytes, kLockstepUnknownType};

// `measure` is not called for an intercommunicator, where other arguments count.
Operation collective(int32_t op, MPI_Comm handle, int root, int32_t flags, auto measure) {
  const Communicator comm = look_up(handle);
  if (comm.group < 0) return {.group = comm.group};
  return {comm.group, op, measure(comm), root >= 0 && root < comm.size ? root : kNoPeer, flags};
}

Operation uniform(int32_t op, MPI_Comm comm, int count, Type type, int root = kNoPeer) {
  return collective(op, comm, root, kEven, [&](const Communicator&) { return payload_of(count, type); });
}

Payload own_share(const Communicator& comm, Counts counts, Type type) {
  return counts == nullptr ? kUnknownPayload : payload_of(counts[comm.place], type);
}

Payload all_shares(const Communicator& comm, Counts counts, Type type) {
  if (counts == nullptr) return kUnknownPayload;
  return payload_of(std::accumulate(counts, counts + comm.size, int64_t{0}), type);
}

Payload all_shares(const Communicator& comm, Counts counts, const Type* types) {
  if (counts == nullptr || types == nullptr) return kUnknownPayload;
  Payload total = kNoPayload;
  for (int place = 0; place < comm.size; ++place) {
    const int64_t bytes = payload_of(counts[place], types[place]).bytes;
    if (bytes < 0 || __builtin_add_overflow(total.bytes, bytes, &total.bytes)) return kUnknownPayload;
  }
  return total;
}

// Each takes the arguments of the blocking call, and lets the request of the non-blocking one pass.

constexpr auto kBarrier = [](MPI_Comm comm, auto...) { return uniform(kLockstepBarrier, comm, 0, {}); };

constexpr auto kBroadcast = [](Buffer, int count, Type type, int root, MPI_Comm comm, auto...) {
  return uniform(kLockstepBroadcast, comm, count, type, root);
};

constexpr auto kReduce = [](Buffer, Buffer, int count, Type type, MPI_Op, int root, MPI_Comm comm, auto...) {
  return uniform(kLockstepReduce, comm, count, type, root);
};

constexpr auto kAllReduce = [](Buffer, Buffer, int count, Type type, MPI_Op, MPI_Comm comm, auto...) {
  return uniform(kLockstepAllReduce, comm, count, type);
};

constexpr auto kScan = [](Buffer, Buffer, int count, Type type, MPI_Op, MPI_Comm comm, auto...) {
  return uniform(kLockstepOther, comm, count, type);
};

// The counts are the same on all members, and so is their sum.
constexpr auto kReduceScatter = [](Buffer, Buffer, Counts counts, Type type, MPI_Op, MPI_Comm comm, auto...) {
  return collective(kLockstepReduceScatter, comm, kNoPeer, kEven,
                    [&](const Communicator& known) { return all_shares(known, counts, type); });
};

constexpr auto kReduceScatterBlock = [](Buffer, Buffer, int count, Type type, MPI_Op, MPI_Comm comm,
                                        auto...) {
  return collective(kLockstepReduceScatter, comm, kNoPeer, kEven,
                    [&](const Communicator& known) { return payload_of(int64_t{count} * known.size, type); });
};

constexpr auto kAllGather = [](Buffer, int, Type, Buffer, int count, Type type, MPI_Comm comm, auto...) {
  return uniform(kLockstepAllGather, comm, count, type);
};

constexpr auto kAllGatherV = [](Buffer, int, Type, Buffer, Counts counts, Counts, Type type, MPI_Comm comm,
                                auto...) {
  return collective(kLockstepAllGather, comm, kNoPeer, kLockstepUneven,
                    [&](const Communicator& known) { return own_share(known, counts, type); });
};

constexpr auto kGather = [](Buffer, int count, Type type, Buffer, int root_count, Type root_type, int root,
                            MPI_Comm comm, auto...) {
  return collective(kLockstepGather, comm, root, kEven, [&](const Communicator& known) {
    return known.place == root ? payload_of(root_count, root_type) : payload_of(count, type);
  });
};

constexpr auto kGatherV = [](Buffer, int count, Type type, Buffer, Counts root_counts, Counts, Type root_type,
                             int root, MPI_Comm comm, auto...) {
  return collective(kLockstepGather, comm, root, kLockstepUneven, [&](const Communicator& known) {
    return known.place == root ? own_share(known, root_counts, root_type) : payload_of(count, type);
  });
};

constexpr auto kScatter = [](Buffer, int root_count, Type root_type, Buffer, int count, Type type, int root,
                             MPI_Comm comm, auto...) {
  return collective(kLockstepScatter, comm, root, kEven, [&](const Communicator& known) {
    return known.place == root ? payload_of(root_count, root_type) : payload_of(count, type);
  });
};

constexpr auto kScatterV = [](Buffer, Counts root_counts, Counts, Type root_type, Buffer, int count,
                              Type type, int root, MPI_Comm comm, auto...) {
  return collective(kLockstepScatter, comm, root, kLockstepUneven, [&](const Communicator& known) {
    return known.place == root ? own_share(known, root_counts, root_type) : payload_of(count, type);
  });
};

constexpr auto kAllToAll = [](Buffer, int, Type, Buffer, int count, Type type, MPI_Comm comm, auto...) {
  return collective(kLockstepAllToAll, comm, kNoPeer, kEven,
                    [&](const Communicator& known) { return payload_of(int64_t{count} * known.size, type); });
};

// With one type (v), or one for each member (w).
constexpr auto kAllToAllV = [](Buffer input, Counts input_counts, Counts, auto input_types, Buffer,
                               Counts counts, Counts, auto types, MPI_Comm comm, auto...) {
  return collective(kLockstepAllToAll, comm, kNoPeer, kLockstepUneven, [&](const Communicator& known) {
    return input == MPI_IN_PLACE ? all_shares(known, counts, types)
                                 : all_shares(known, input_counts, input_types);
  });
};

template <size_t comm_at>
constexpr auto kAmongNeighbors = [](auto... arguments) {
  return collective(kLockstepOther, std::get<comm_at>(std::tuple(arguments...)), kNoPeer, kLockstepUneven,
                    [](const Communicator&) { return kUnknownPayload; });
};

}  // namespace

LOCKSTEP_WRAP(Barrier, 1, blocking(kBarrier))
LOCKSTEP_WRAP(Ibarrier, 2, nonblocking(kBarrier))
LOCKSTEP_WRAP(Bcast, 5, blocking(kBroadcast))
LOCKSTEP_WRAP(Ibcast, 6, nonblocking(kBroadcast))
LOCKSTEP_WRAP(Reduce, 7, blocking(kReduce))
LOCKSTEP_WRAP(Ireduce, 8, nonblocking(kReduce))
LOCKSTEP_WRAP(Allreduce, 6, blocking(kAllReduce))
LOCKSTEP_WRAP(Iallreduce, 7, nonblocking(kAllReduce))
LOCKSTEP_WRAP(Scan, 6, blocking(kScan))
LOCKSTEP_WRAP(Iscan, 7, nonblocking(kScan))
LOCKSTEP_WRAP(Exscan, 6, blocking(kScan))
LOCKSTEP_WRAP(Iexscan, 7, nonblocking(kScan))
LOCKSTEP_WRAP(Reduce_scatter, 6, blocking(kReduceScatter))
LOCKSTEP_WRAP(Ireduce_scatter, 7, nonblocking(kReduceScatter))
LOCKSTEP_WRAP(Reduce_scatter_block, 6, blocking(kReduceScatterBlock))
LOCKSTEP_WRAP(Ireduce_scatter_block, 7, nonblocking(kReduceScatterBlock))
LOCKSTEP_WRAP(Allgather, 7, blocking(kAllGather))
LOCKSTEP_WRAP(Iallgather, 8, nonblocking(kAllGather))
LOCKSTEP_WRAP(Allgatherv, 8, blocking(kAllGatherV))
LOCKSTEP_WRAP(Iallgatherv, 9, nonblocking(kAllGatherV))
LOCKSTEP_WRAP(Gather, 8, blocking(kGather))
LOCKSTEP_WRAP(Igather, 9, nonblocking(kGather))
LOCKSTEP_WRAP(Gatherv, 9, blocking(kGatherV))
LOCKSTEP_WRAP(Igatherv, 10, nonblocking(kGatherV))
LOCKSTEP_WRAP(Scatter, 8, blocking(kScatter))
LOCKSTEP_WRAP(Iscatter, 9, nonblocking(kScatter))
LOCKSTEP_WRAP(Scatterv, 9, blocking(kScatterV))
LOCKSTEP_WRAP(Iscatterv, 10, nonblocking(kScatterV))
LOCKSTEP_WRAP(Alltoall, 7, blocking(kAllToAll))
LOCKSTEP_WRAP(Ialltoall, 8, nonblocking(kAllToAll))
LOCKSTEP_WRAP(Alltoallv, 9, blocking(kAllToAllV))
LOCKSTEP_WRAP(Ialltoallv, 10, nonblocking(kAllToAllV))
LOCKSTEP_WRAP(Alltoallw, 9, blocking(kAllToAllV))
LOCKSTEP_WRAP(Ialltoallw, 10, nonblocking(kAllToAllV))
LOCKSTEP_WRAP(Neighbor_allgather, 7, blocking(kAmongNeighbors<6>))
LOCKSTEP_WRAP(Ineighbor_allgather, 8, nonblocking(kAmongNeighbors<6>))
LOCKSTEP_WRAP(Neighbor_allgatherv, 8, blocking(kAmongNeighbors<7>))
LOCKSTEP_WRAP(Ineighbor_allgatherv, 9, nonblocking(kAmongNeighbors<7>))
LOCKSTEP_WRAP(Neighbor_alltoall, 7, blocking(kAmongNeighbors<6>))
LOCKSTEP_WRAP(Ineighbor_alltoall, 8, nonblocking(kAmongNeighbors<6>))
LOCKSTEP_WRAP(Neighbor_alltoallv, 9, blocking(kAmongNeighbors<8>))
LOCKSTEP_WRAP(Ineighbor_alltoallv, 10, nonblocking(kAmongNeighbors<8>))
LOCKSTEP_WRAP(Neighbor_alltoallw, 9, blocking(kAmongNeighbors<8>))
LOCKSTEP_WRAP(Ineighbor_alltoallw, 10, nonblocking(kAmongNeighbors<8>))

}  // namespace lockstep::probes::mpi
