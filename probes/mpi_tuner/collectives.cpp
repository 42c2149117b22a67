// The collectives that are tuned. Whether a call counts, and in which class, follows only from what MPI makes
// equal on all members: bytes, never counts or datatypes. Sizes are measured as a rules file measures them.

#include <numeric>

#include "probes/mpi_tuner/classes.h"
#include "probes/mpi_tuner/wrap.h"

namespace lockstep::probes::mpi_tuner {
namespace {

using Type = MPI_Datatype;

// Some algorithms count in an int, and so does a broadcast of bytes.
constexpr int64_t kMostBytes = std::numeric_limits<int>::max();

// These give 0 or false for what is wrong, so that MPI itself reports it, under the call's own name.

int peers_in(MPI_Comm comm) {
  int ranks = 0;
  int is_inter = 0;
  if (comm == nullptr || comm == MPI_COMM_NULL) return 0;
  PMPI(Comm_test_inter)(comm, &is_inter);
  PMPI(Comm_size)(comm, &ranks);
  return is_inter == 0 && ranks > 1 ? ranks : 0;
}

int64_t bytes_in(int64_t count, Type type) {
  MPI_Count size = 0;
  if (count <= 0 || type == nullptr || type == MPI_DATATYPE_NULL) return 0;
  PMPI(Type_size_x)(type, &size);
  return size > kMostBytes / count ? 0 : count * size;
}

// The rings reorder what they reduce, and write outside their buffers if a type's data begins after its
// start. All members of a reduction pass the same type.
int64_t bytes_to_reduce(int64_t count, Type type, MPI_Op op) {
  const int64_t bytes = bytes_in(count, type);
  if (bytes == 0 || op == nullptr || op == MPI_OP_NULL) return 0;
  int commutes = 0;
  MPI_Aint first_byte = 0;
  MPI_Aint extent = 0;
  PMPI(Op_commutative)(op, &commutes);
  PMPI(Type_get_true_extent)(type, &first_byte, &extent);
  return commutes != 0 && first_byte == 0 ? bytes : 0;
}

// Runs `usual(arguments..., comm)`, or else `forced` with a candidate for `comm`.
int run(const Collective& collective, int64_t bytes, MPI_Comm comm, auto usual, auto forced,
        auto... arguments) {
  TunedClass* tuned = bytes > 0 && peers_in(comm) > 0 ? class_of(comm, collective, bytes) : nullptr;
  if (tuned == nullptr) return usual(arguments..., comm);
  MPI_Comm candidate = tuned->begin_call(bytes);
  const int result = candidate == nullptr ? usual(arguments..., comm) : forced(arguments..., candidate);
  tuned->end_call();
  if (candidate != nullptr && result != MPI_SUCCESS) PMPI(Comm_call_errhandler)(comm, result);
  return result;
}

bool is_plain_bytes(Type type) {
  int unused = 0;
  int combiner = 0;
  MPI_Aint lower_bound = 0;
  MPI_Aint extent = 0;
  PMPI(Type_get_envelope)(type, &unused, &unused, &unused, &combiner);
  PMPI(Type_get_extent)(type, &lower_bound, &extent);
  return combiner == MPI_COMBINER_NAMED && extent == bytes_in(1, type);
}

// Members may describe one message by different datatypes, and would then cut it at different places.
int broadcast_as_bytes(void* buffer, int count, Type type, int root, MPI_Comm comm) {
  const auto bytes = static_cast<int>(bytes_in(count, type));
  if (is_plain_bytes(type)) return PMPI(Bcast)(buffer, bytes, MPI_BYTE, root, comm);

  const std::unique_ptr<char[]> packed(new (std::nothrow) char[bytes]);
  if (!packed) return MPI_ERR_NO_MEM;
  int place = 0;
  int position = 0;
  int result = PMPI(Comm_rank)(comm, &place);
  if (place == root) result = PMPI(Pack)(buffer, count, type, packed.get(), bytes, &position, comm);
  if (result == MPI_SUCCESS) result = PMPI(Bcast)(packed.get(), bytes, MPI_BYTE, root, comm);
  if (result != MPI_SUCCESS || place == root) return result;
  return PMPI(Unpack)(packed.get(), bytes, &position, buffer, count, type, comm);
}

int broadcast(decltype(&PMPI_Bcast) next, void* buffer, int count, Type type, int root, MPI_Comm comm) {
  // In an intercommunicator, some members' other arguments mean nothing.
  const int64_t bytes = peers_in(comm) > 0 ? bytes_in(count, type) : 0;
  return run(kBroadcast, bytes, comm, next, broadcast_as_bytes, buffer, count, type, root);
}

int all_reduce(decltype(&PMPI_Allreduce) next, const void* from, void* to, int count, Type type, MPI_Op op,
               MPI_Comm comm) {
  const int64_t bytes = bytes_to_reduce(count, type, op);
  return run(kAllReduce, bytes, comm, next, PMPI(Allreduce), from, to, count, type, op);
}

int reduce_scatter(decltype(&PMPI_Reduce_scatter) next, const void* from, void* to, const int* counts,
                   Type type, MPI_Op op, MPI_Comm comm) {
  const int64_t count = counts == nullptr ? 0 : std::accumulate(counts, counts + peers_in(comm), int64_t{0});
  const int64_t bytes = bytes_to_reduce(count, type, op);
  return run(kReduceScatter, bytes, comm, next, PMPI(Reduce_scatter), from, to, counts, type, op);
}

int reduce_scatter_block(decltype(&PMPI_Reduce_scatter_block) next, const void* from, void* to, int count,
                         Type type, MPI_Op op, MPI_Comm comm) {
  const int64_t bytes = bytes_to_reduce(int64_t{count} * peers_in(comm), type, op);
  return run(kReduceScatterBlock, bytes, comm, next, PMPI(Reduce_scatter_block), from, to, count, type, op);
}

int all_gather(decltype(&PMPI_Allgather) next, const void* from, int sent, Type sent_type, void* to,
               int count, Type type, MPI_Comm comm) {
  const int64_t bytes = bytes_in(int64_t{count} * peers_in(comm), type);
  return run(kAllGather, bytes, comm, next, PMPI(Allgather), from, sent, sent_type, to, count, type);
}

// In place, which all members are or none, Open MPI has only one algorithm.
int all_to_all(decltype(&PMPI_Alltoall) next, const void* from, int sent, Type sent_type, void* to, int count,
               Type type, MPI_Comm comm) {
  const int64_t bytes = from == MPI_IN_PLACE ? 0 : bytes_in(int64_t{count} * peers_in(comm), type);
  return run(kAllToAll, bytes, comm, next, PMPI(Alltoall), from, sent, sent_type, to, count, type);
}

}  // namespace

LOCKSTEP_WRAP(Bcast, 5, broadcast)
LOCKSTEP_WRAP(Allreduce, 6, all_reduce)
LOCKSTEP_WRAP(Reduce_scatter, 6, reduce_scatter)
LOCKSTEP_WRAP(Reduce_scatter_block, 6, reduce_scatter_block)
LOCKSTEP_WRAP(Allgather, 7, all_gather)
LOCKSTEP_WRAP(Alltoall, 7, all_to_all)

}  // namespace lockstep::probes::mpi_tuner
