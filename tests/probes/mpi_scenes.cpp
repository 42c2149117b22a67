// What three ranks do in test_mpi_probe.py, which holds the records that each scene should leave.

#include <mpi.h>

#include <array>
#include <bit>
#include <cstdint>
#include <cstdio>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define EXPECT(condition) ((condition) ? void() : fail(#condition, __LINE__))

namespace {

constexpr std::array kCounts{1, 2, 3};
constexpr std::array kOffsets{0, 8, 16};

int rank = 0;
std::array<int, 64> in{};
std::array<int, 64> out{};

void fail(const char* condition, int line) {
  std::fprintf(stderr, "line %d: not %s\n", line, condition);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

// For arguments that do not count on this rank.
template <class Pointer>
Pointer junk() {
  return std::bit_cast<Pointer>(uintptr_t{8});
}

// A barrier that the probe does not see.
void meet() { PMPI_Barrier(MPI_COMM_WORLD); }

// Calls either form of each collective. Rank 0 is the root, and works in place.
void collectives(bool blocks) {
  MPI_Comm world = MPI_COMM_WORLD;
  const auto call = [&](auto blocking, auto nonblocking, auto... arguments) {
    MPI_Request request = MPI_REQUEST_NULL;
    EXPECT((blocks ? blocking(arguments..., world) : nonblocking(arguments..., world, &request)) ==
           MPI_SUCCESS);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  };
  auto* no_type = junk<MPI_Datatype>();
  const auto* no_counts = junk<const int*>();
  const int* counts = kCounts.data();
  const int* offsets = kOffsets.data();
  in.fill(rank + 1);

  call(MPI_Barrier, MPI_Ibarrier);
  call(MPI_Allreduce, MPI_Iallreduce, in.data(), out.data(), 5, MPI_INT, MPI_SUM);
  EXPECT(out[4] == 6);
  call(MPI_Bcast, MPI_Ibcast, out.data(), 3, MPI_DOUBLE, 2);
  call(MPI_Reduce, MPI_Ireduce, in.data(), out.data(), 2, MPI_UINT16_T, MPI_MAX, 1);
  call(MPI_Scan, MPI_Iscan, in.data(), out.data(), 1, MPI_INT, MPI_SUM);
  call(MPI_Exscan, MPI_Iexscan, in.data(), out.data(), 1, MPI_INT, MPI_SUM);
  call(MPI_Reduce_scatter, MPI_Ireduce_scatter, in.data(), out.data(), counts, MPI_INT, MPI_SUM);
  call(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in.data(), out.data(), 4, MPI_INT, MPI_SUM);
  call(MPI_Allgather, MPI_Iallgather, MPI_IN_PLACE, -1, no_type, out.data(), 2, MPI_INT);
  call(MPI_Allgatherv, MPI_Iallgatherv, MPI_IN_PLACE, -1, no_type, out.data(), counts, offsets, MPI_INT);
  if (rank == 0) {
    call(MPI_Gather, MPI_Igather, MPI_IN_PLACE, -1, no_type, out.data(), 2, MPI_INT, 0);
    EXPECT(out[5] == 3);
    call(MPI_Gatherv, MPI_Igatherv, MPI_IN_PLACE, -1, no_type, out.data(), counts, offsets, MPI_INT, 0);
    call(MPI_Scatter, MPI_Iscatter, in.data(), 2, MPI_INT, MPI_IN_PLACE, -1, no_type, 0);
    call(MPI_Scatterv, MPI_Iscatterv, in.data(), counts, offsets, MPI_INT, MPI_IN_PLACE, -1, no_type, 0);
  } else {
    call(MPI_Gather, MPI_Igather, in.data(), 2, MPI_INT, nullptr, -1, no_type, 0);
    call(MPI_Gatherv, MPI_Igatherv, in.data(), rank + 1, MPI_INT, nullptr, no_counts, no_counts, no_type, 0);
    call(MPI_Scatter, MPI_Iscatter, nullptr, -1, no_type, out.data(), 2, MPI_INT, 0);
    call(MPI_Scatterv, MPI_Iscatterv, nullptr, no_counts, no_counts, no_type, out.data(), rank + 1, MPI_INT,
         0);
  }
  call(MPI_Alltoall, MPI_Ialltoall, in.data(), 2, MPI_INT, out.data(), 2, MPI_INT);
  const std::array mine{rank + 1, rank + 1, rank + 1};
  call(MPI_Alltoallv, MPI_Ialltoallv, in.data(), mine.data(), offsets, MPI_INT, out.data(), counts, offsets,
       MPI_INT);
  const std::array types{MPI_SHORT, MPI_SHORT, MPI_SHORT};
  call(MPI_Alltoallw, MPI_Ialltoallw, in.data(), mine.data(), offsets, types.data(), out.data(), counts,
       offsets, types.data());
}

void send(int count, int to, int tag = 0) { MPI_Send(in.data(), count, MPI_INT, to, tag, MPI_COMM_WORLD); }

MPI_Request start_receive(int count, int from, int tag = 0) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(out.data(), count, MPI_INT, from, tag, MPI_COMM_WORLD, &request);
  return request;
}

// Each rank sends to the next. The counts tell the calls apart.
void messages() {
  MPI_Comm world = MPI_COMM_WORLD;
  const int next = (rank + 1) % 3;
  const int previous = (rank + 2) % 3;
  in.fill(rank);

  send(1, MPI_PROC_NULL);
  MPI_Recv(out.data(), 1, MPI_INT, MPI_PROC_NULL, 0, world, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_SELF);

  MPI_Status status;
  MPI_Sendrecv(in.data(), 1, MPI_INT, next, 1, out.data(), 2, MPI_INT, MPI_ANY_SOURCE, 1, world, &status);
  EXPECT(status.MPI_SOURCE == previous && out[0] == previous);
  MPI_Sendrecv_replace(out.data(), 3, MPI_INT, next, 2, MPI_ANY_SOURCE, 2, world, MPI_STATUS_IGNORE);

  // Small sends are complete at once, and share one handle.
  std::array requests{start_receive(4, MPI_ANY_SOURCE, 3), start_receive(5, previous, 4), MPI_REQUEST_NULL,
                      MPI_REQUEST_NULL};
  MPI_Isend(in.data(), 4, MPI_INT, next, 3, world, &requests[2]);
  MPI_Isend(in.data(), 5, MPI_INT, next, 4, world, &requests[3]);
  MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);

  MPI_Recv_init(out.data(), 6, MPI_INT, MPI_ANY_SOURCE, 5, world, &requests[0]);
  MPI_Ssend_init(in.data(), 6, MPI_INT, next, 5, world, &requests[1]);
  for (int round = 0; round < 2; ++round) {
    MPI_Startall(2, requests.data());
    std::array<int, 2> indices{};
    for (int count = 0; count != MPI_UNDEFINED;)
      MPI_Testsome(2, requests.data(), &count, indices.data(), MPI_STATUSES_IGNORE);
  }
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);

  send(7, next, 6);
  MPI_Probe(previous, 6, world, MPI_STATUS_IGNORE);
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Mprobe(MPI_ANY_SOURCE, 6, world, &message, MPI_STATUS_IGNORE);
  MPI_Mrecv(out.data(), 7, MPI_INT, &message, MPI_STATUS_IGNORE);

  requests[0] = start_receive(8, previous, 7);
  MPI_Cancel(requests.data());
  MPI_Wait(requests.data(), MPI_STATUS_IGNORE);

  MPI_Datatype triple = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(3, MPI_INT, &triple);
  MPI_Type_commit(&triple);
  MPI_Issend(in.data(), 3, triple, next, 8, world, requests.data());
  MPI_Request_free(requests.data());
  MPI_Recv(out.data(), 9, MPI_INT, MPI_ANY_SOURCE, 8, world, MPI_STATUS_IGNORE);
  meet();
}

void errors() {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Request request = MPI_REQUEST_NULL;
  EXPECT(MPI_Isend(in.data(), 1, MPI_INT, 99, 0, MPI_COMM_WORLD, &request) == MPI_ERR_RANK);
  EXPECT(MPI_Bcast(in.data(), 1, MPI_DATATYPE_NULL, 0, MPI_COMM_WORLD) == MPI_ERR_TYPE);
  EXPECT(MPI_Wait(nullptr, MPI_STATUS_IGNORE) == MPI_ERR_REQUEST);
  request = start_receive(1, (rank + 2) % 3);
  send(2, (rank + 1) % 3);
  EXPECT(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_ERR_TRUNCATE);
}

// Rank 0 leaves with three receives open: one never waited for, one passed over by MPI_Waitany, and one
// tested.
void waiting() {
  if (rank == 1) send(4, 0, 4);
  if (rank != 0) return;
  start_receive(1, 1, 1);
  std::array requests{start_receive(2, 1, 2), start_receive(4, 1, 4)};
  int index = 0;
  MPI_Waitany(2, requests.data(), &index, MPI_STATUS_IGNORE);
  MPI_Request tested = start_receive(3, 1, 3);
  int flag = 0;
  MPI_Test(&tested, &flag, MPI_STATUS_IGNORE);
  EXPECT(index == 1 && flag == 0);
}

// The Nth communicator carries one broadcast of N bytes.
void communicators() {
  MPI_Comm world = MPI_COMM_WORLD;
  int number = 0;
  const auto use = [&](MPI_Comm comm) {
    ++number;
    if (comm != MPI_COMM_NULL) MPI_Bcast(out.data(), number, MPI_BYTE, 0, comm);
  };
  MPI_Comm comm = MPI_COMM_NULL;
  for (int round = 0; round < 2; ++round) {  // 1, 2
    MPI_Comm_dup(world, &comm);
    use(comm);
    MPI_Comm_free(&comm);
  }
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Comm_idup(world, &comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  use(comm);
  MPI_Comm_split(world, rank == 0 ? MPI_UNDEFINED : 0, -rank, &comm);
  use(comm);
  MPI_Comm_split_type(world, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &comm);
  use(comm);

  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group ends = MPI_GROUP_NULL;
  MPI_Comm_group(world, &all);
  MPI_Group_incl(all, 2, std::array{0, 2}.data(), &ends);
  MPI_Comm_create(world, ends, &comm);
  use(comm);
  if (rank != 1) MPI_Comm_create_group(world, ends, 5, &comm);
  use(comm);

  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Cart_create(world, 1, std::array{3}.data(), std::array{1}.data(), 0, &ring);
  use(ring);
  MPI_Neighbor_allgather(in.data(), 1, MPI_INT, out.data(), 1, MPI_INT, ring);
  MPI_Cart_sub(ring, std::array{1}.data(), &comm);
  use(comm);

  MPI_Comm side = MPI_COMM_NULL;
  MPI_Comm_split(world, rank / 2, rank, &side);  // 10, in which rank 2 is alone
  use(side);
  MPI_Comm between = MPI_COMM_NULL;
  MPI_Intercomm_create(side, 0, world, rank == 2 ? 0 : 2, 0, &between);
  MPI_Barrier(between);
  MPI_Intercomm_merge(between, rank / 2, &comm);
  use(comm);
}

// Each thread makes a communicator of its own, at a moment of its own, and sends its number of bytes on it.
void threads() {
  std::array<MPI_Comm, 3> parents{};
  for (MPI_Comm& parent : parents) MPI_Comm_dup(MPI_COMM_WORLD, &parent);
  std::vector<std::jthread> workers;
  workers.reserve(parents.size());
  for (int started = 0; started < 3; ++started) {
    workers.emplace_back([&, thread = (started + rank) % 3] {
      MPI_Comm comm = MPI_COMM_NULL;
      MPI_Comm_dup(parents.at(thread), &comm);
      std::array<char, 8> buffer{};
      for (int round = 0; round < 1000; ++round) {
        std::array<MPI_Request, 2> requests{};
        MPI_Irecv(&buffer[4], thread + 1, MPI_BYTE, MPI_ANY_SOURCE, 0, comm, &requests[0]);
        MPI_Isend(buffer.data(), thread + 1, MPI_BYTE, rank, 0, comm, &requests[1]);
        MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
      }
    });
  }
}

// More than the ring has seats for, and than the probe can follow.
void flood() {
  std::vector<MPI_Request> requests(20'000);
  for (MPI_Request& request : requests) request = start_receive(1, rank);
  for (size_t sent = 0; sent < requests.size(); ++sent)
    PMPI_Send(in.data(), 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
}

}  // namespace

extern "C" void play(const char* name) {
  const std::map<std::string, void (*)()> scenes{{"blocking", [] { collectives(true); }},
                                                 {"nonblocking", [] { collectives(false); }},
                                                 {"messages", messages},
                                                 {"errors", errors},
                                                 {"waiting", waiting},
                                                 {"communicators", communicators},
                                                 {"threads", threads},
                                                 {"flood", flood}};
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &provided);
  EXPECT(provided == MPI_THREAD_MULTIPLE);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  scenes.at(name)();
  MPI_Finalize();
}
