// Sends, receives and probes.

#include "probes/mpi/handle_table.h"
#include "probes/mpi/intercept.h"
#include "probes/mpi/requests.h"

namespace lockstep::probes::mpi {
namespace {

Operation message(int32_t op, Payload payload, int peer, MPI_Comm comm) {
  if (peer == MPI_PROC_NULL) return {.group = kIgnoredGroup};
  const Communicator communicator = look_up(comm);
  return {communicator.group, op, payload, peer >= 0 && peer < communicator.size ? peer : kNoPeer};
}

constexpr auto kSend = [](const void*, int count, MPI_Datatype type, int to, int, MPI_Comm comm, auto...) {
  return message(kLockstepSend, payload_of(count, type), to, comm);
};

constexpr auto kReceive = [](void*, int count, MPI_Datatype type, int from, int, MPI_Comm comm, auto...) {
  return message(kLockstepRecv, payload_of(count, type), from, comm);
};

// Runs call(status) as a blocking receive, and learns from the status who sent.
int receive_with(const Operation& operation, MPI_Status* status, auto call) {
  const BlockingCall receive(operation);
  if (operation.peer != kNoPeer) return call(status);
  MPI_Status spare;
  if (status == MPI_STATUS_IGNORE) status = &spare;
  const int result = call(status);
  if (result == MPI_SUCCESS) receive.set_peer(status->MPI_SOURCE);
  return result;
}

int receive(decltype(&PMPI_Recv) next, void* buffer, int count, MPI_Datatype type, int from, int tag,
            MPI_Comm comm, MPI_Status* status) {
  return receive_with(kReceive(buffer, count, type, from, tag, comm), status,
                      [&](MPI_Status* filled) { return next(buffer, count, type, from, tag, comm, filled); });
}

int exchange(decltype(&PMPI_Sendrecv) next, const void* input, int input_count, MPI_Datatype input_type,
             int to, int input_tag, void* output, int count, MPI_Datatype type, int from, int tag,
             MPI_Comm comm, MPI_Status* status) {
  const BlockingCall send(kSend(input, input_count, input_type, to, input_tag, comm));
  return receive_with(kReceive(output, count, type, from, tag, comm), status, [&](MPI_Status* filled) {
    return next(input, input_count, input_type, to, input_tag, output, count, type, from, tag, comm, filled);
  });
}

int exchange_in_place(decltype(&PMPI_Sendrecv_replace) next, void* buffer, int count, MPI_Datatype type,
                      int to, int input_tag, int from, int tag, MPI_Comm comm, MPI_Status* status) {
  const BlockingCall send(kSend(buffer, count, type, to, input_tag, comm));
  return receive_with(kReceive(buffer, count, type, from, tag, comm), status, [&](MPI_Status* filled) {
    return next(buffer, count, type, to, input_tag, from, tag, comm, filled);
  });
}

// A probe waits as a receive does. It ends with no peer, since the message is the next receive's.
int probe_with(int from, MPI_Comm comm, auto call) {
  const BlockingCall wait(message(kLockstepRecv, kNoPayload, from, comm));
  const int result = call();
  wait.set_peer(kNoPeer);
  return result;
}

int probe(decltype(&PMPI_Probe) next, int from, int tag, MPI_Comm comm, MPI_Status* status) {
  return probe_with(from, comm, [&] { return next(from, tag, comm, status); });
}

// MPI_Mrecv names neither communicator nor sender, so both are kept from the probe that matched the message.
constinit HandleTable<MPI_Message, Operation, 1024> matched;

Operation take_matched(const MPI_Message* handle) {
  if (handle == nullptr || *handle == MPI_MESSAGE_NO_PROC) return {.group = kIgnoredGroup};
  Operation* held = matched.hold(*handle);
  if (held == nullptr) return {.group = kUnknownGroup};
  const Operation operation = *held;
  matched.erase(held);
  return operation;
}

void keep_matched(MPI_Message handle, int from, MPI_Comm comm) {
  if (handle == MPI_MESSAGE_NO_PROC) return;
  take_matched(&handle);  // in case its last bearer was received unseen
  matched.insert(handle, message(kLockstepRecv, kNoPayload, from, comm));
}

int match(decltype(&PMPI_Mprobe) next, int from, int tag, MPI_Comm comm, MPI_Message* handle,
          MPI_Status* status) {
  MPI_Status spare;
  if (status == MPI_STATUS_IGNORE) status = &spare;
  const int result = probe_with(from, comm, [&] { return next(from, tag, comm, handle, status); });
  if (result == MPI_SUCCESS) keep_matched(*handle, status->MPI_SOURCE, comm);
  return result;
}

int try_match(decltype(&PMPI_Improbe) next, int from, int tag, MPI_Comm comm, int* flag, MPI_Message* handle,
              MPI_Status* status) {
  MPI_Status spare;
  if (status == MPI_STATUS_IGNORE) status = &spare;
  const int result = next(from, tag, comm, flag, handle, status);
  if (result == MPI_SUCCESS && *flag != 0) keep_matched(*handle, status->MPI_SOURCE, comm);
  return result;
}

constexpr auto kReceiveMatched = [](void*, int count, MPI_Datatype type, const MPI_Message* handle, auto...) {
  Operation operation = take_matched(handle);
  operation.payload = payload_of(count, type);
  return operation;
};

}  // namespace

LOCKSTEP_WRAP(Send, 6, blocking(kSend))
LOCKSTEP_WRAP(Isend, 7, nonblocking(kSend))
LOCKSTEP_WRAP(Send_init, 7, persistent(kSend))
LOCKSTEP_WRAP(Bsend, 6, blocking(kSend))
LOCKSTEP_WRAP(Ibsend, 7, nonblocking(kSend))
LOCKSTEP_WRAP(Bsend_init, 7, persistent(kSend))
LOCKSTEP_WRAP(Ssend, 6, blocking(kSend))
LOCKSTEP_WRAP(Issend, 7, nonblocking(kSend))
LOCKSTEP_WRAP(Ssend_init, 7, persistent(kSend))
LOCKSTEP_WRAP(Rsend, 6, blocking(kSend))
LOCKSTEP_WRAP(Irsend, 7, nonblocking(kSend))
LOCKSTEP_WRAP(Rsend_init, 7, persistent(kSend))
LOCKSTEP_WRAP(Recv, 7, receive)
LOCKSTEP_WRAP(Irecv, 7, nonblocking(kReceive))
LOCKSTEP_WRAP(Recv_init, 7, persistent(kReceive))
LOCKSTEP_WRAP(Sendrecv, 12, exchange)
LOCKSTEP_WRAP(Sendrecv_replace, 9, exchange_in_place)
LOCKSTEP_WRAP(Probe, 4, probe)
LOCKSTEP_WRAP(Mprobe, 5, match)
LOCKSTEP_WRAP(Improbe, 6, try_match)
LOCKSTEP_WRAP(Mrecv, 5, blocking(kReceiveMatched))
LOCKSTEP_WRAP(Imrecv, 5, nonblocking(kReceiveMatched))

}  // namespace lockstep::probes::mpi
