#include "probes/mpi/requests.h"

#include <span>
#include <utility>

#include "probes/mpi/handle_table.h"
#include "probes/mpi/intercept.h"

namespace lockstep::probes::mpi {
namespace {

struct Request {
  MPI_Request handle;
  Operation operation;
  int32_t ticket;  // kNoTicket while a persistent request is inactive
  bool is_persistent;
  bool was_cancelled;
  // While a Completion holds it:
  int index;
  Request* next;
};

constinit HandleTable<MPI_Request, Request, 16384> requests;

// A message that was cancelled ends with no peer, so that nothing is matched with it.
void end_call(Request& request, const MPI_Status* status, int64_t now = lockstep_probe_now()) {
  const int32_t op = request.operation.op;
  if (op == kLockstepSend || op == kLockstepRecv) {
    int is_cancelled = request.was_cancelled ? 1 : 0;
    if (request.was_cancelled && status != nullptr) PMPI(Test_cancelled)(status, &is_cancelled);
    if (is_cancelled != 0) {
      lockstep_probe_set_peer(request.ticket, kNoPeer);
    } else if (status != nullptr && op == kLockstepRecv && request.operation.peer == kNoPeer) {
      lockstep_probe_set_peer(request.ticket, std::max(status->MPI_SOURCE, kNoPeer));
    }
  }
  lockstep_probe_end_at(std::exchange(request.ticket, kNoTicket), now);
  request.was_cancelled = false;
}

void forget(MPI_Request handle) {
  if (Request* request = requests.hold(handle)) {
    end_call(*request, nullptr);
    requests.erase(request);
  }
}

// MPI gives one shared handle to all requests that are complete from the start. So a handle that is given
// out again proves that its last call is over.
void insert(const Request& request) {
  forget(request.handle);
  if (!requests.insert(request.handle, request)) lockstep_probe_end(request.ticket);
}

// One wait or test. It holds the entries of its requests, as a list threaded through the table.
class Completion {
 public:
  // `room` is how many statuses the call may write.
  Completion(int count, const MPI_Request* handles, MPI_Status* statuses, int room) : statuses_(statuses) {
    Request** last = &held_;
    int64_t now = 0;
    for (int index = 0; handles != nullptr && index < count; ++index) {
      if (Request* request = requests.hold(handles[index])) {
        if (now == 0) now = lockstep_probe_now();
        lockstep_probe_await_at(request->ticket, now);
        request->index = index;
        *std::exchange(last, &request->next) = request;
      }
    }
    *last = nullptr;
    if (statuses == MPI_STATUSES_IGNORE && std::cmp_less_equal(room, spare_.size()))
      statuses_ = spare_.data();
  }

  // To pass to MPI. Only a status tells who sent to MPI_ANY_SOURCE.
  [[nodiscard]] MPI_Status* statuses() const { return statuses_; }

  // Each of these ends the Completion, and returns `result`. The pointers are read only after a success.

  int all(int result, const int* flag = nullptr) {
    if (result != MPI_SUCCESS) return fail(result);
    if (flag != nullptr && *flag == 0) return keep_polling();
    return settle([](int index) { return index; });
  }

  int any(int result, const int* completed, const int* flag = nullptr) {
    if (result != MPI_SUCCESS) return fail(result);
    if (flag != nullptr && *flag == 0) return keep_polling();
    return settle([&](int index) { return index == *completed ? 0 : kStillOpen; });
  }

  int some(int result, const int* count, const int* completed) {
    if (result != MPI_SUCCESS) return fail(result);
    if (*count == 0) return keep_polling();
    const std::span indices(completed, *count == MPI_UNDEFINED ? 0 : *count);
    return settle([&](int index) {
      const auto found = std::ranges::find(indices, index);
      return found == indices.end() ? kStillOpen : static_cast<int>(found - indices.begin());
    });
  }

 private:
  static constexpr int kStillOpen = -1;

  Request* pop() { return held_ == nullptr ? nullptr : std::exchange(held_, held_->next); }

  // `status_of` gives the place of a request's status, or kStillOpen.
  int settle(auto status_of) {
    const int64_t now = held_ == nullptr ? 0 : lockstep_probe_now();
    while (Request* request = pop()) {
      const int place = status_of(request->index);
      if (place == kStillOpen) {
        lockstep_probe_resume(request->ticket);
      } else {
        end_call(*request, statuses_ == MPI_STATUSES_IGNORE ? nullptr : &statuses_[place], now);
      }
      if (place == kStillOpen || request->is_persistent) {
        requests.put_back(request, request->handle);
      } else {
        requests.erase(request);
      }
    }
    return MPI_SUCCESS;
  }

  int keep_polling() {
    while (Request* request = pop()) {
      lockstep_probe_poll(request->ticket);
      requests.put_back(request, request->handle);
    }
    return MPI_SUCCESS;
  }

  // Some may go on, but a call that is left open by mistake would look like a hang.
  int fail(int error) {
    statuses_ = MPI_STATUSES_IGNORE;
    settle([](int index) { return index; });
    return error;
  }

  Request* held_ = nullptr;
  MPI_Status* statuses_;
  std::array<MPI_Status, 64> spare_;
};

int wait_one(decltype(&PMPI_Wait) next, MPI_Request* handle, MPI_Status* status) {
  Completion completion(1, handle, status, 1);
  return completion.all(next(handle, completion.statuses()));
}

int test_one(decltype(&PMPI_Test) next, MPI_Request* handle, int* flag, MPI_Status* status) {
  Completion completion(1, handle, status, 1);
  return completion.all(next(handle, flag, completion.statuses()), flag);
}

int get_status(decltype(&PMPI_Request_get_status) next, MPI_Request handle, int* flag, MPI_Status* status) {
  Completion completion(1, &handle, status, 1);
  return completion.all(next(handle, flag, completion.statuses()), flag);
}

int wait_all(decltype(&PMPI_Waitall) next, int count, MPI_Request* handles, MPI_Status* statuses) {
  Completion completion(count, handles, statuses, count);
  return completion.all(next(count, handles, completion.statuses()));
}

int test_all(decltype(&PMPI_Testall) next, int count, MPI_Request* handles, int* flag, MPI_Status* statuses) {
  Completion completion(count, handles, statuses, count);
  return completion.all(next(count, handles, flag, completion.statuses()), flag);
}

int wait_any(decltype(&PMPI_Waitany) next, int count, MPI_Request* handles, int* index, MPI_Status* status) {
  Completion completion(count, handles, status, 1);
  return completion.any(next(count, handles, index, completion.statuses()), index);
}

int test_any(decltype(&PMPI_Testany) next, int count, MPI_Request* handles, int* index, int* flag,
             MPI_Status* status) {
  Completion completion(count, handles, status, 1);
  return completion.any(next(count, handles, index, flag, completion.statuses()), index, flag);
}

int wait_or_test_some(decltype(&PMPI_Waitsome) next, int count, MPI_Request* handles, int* completed,
                      int* indices, MPI_Status* statuses) {
  Completion completion(count, handles, statuses, count);
  return completion.some(next(count, handles, completed, indices, completion.statuses()), completed, indices);
}

int start_one(decltype(&PMPI_Start) next, MPI_Request* handle) {
  // Open MPI may swap the handle for a new one, if the last message is still on its way out.
  Request* held = handle == nullptr ? nullptr : requests.hold(*handle);
  if (held == nullptr) return next(handle);
  Request request = *held;
  requests.erase(held);
  end_call(request, nullptr);
  request.ticket = request.operation.enter();
  const int result = next(handle);
  if (result != MPI_SUCCESS) end_call(request, nullptr);
  request.handle = *handle;
  insert(request);
  return result;
}

// MPI defines it as the starts of its requests, in any order.
int start_all(decltype(&PMPI_Startall) next, int count, MPI_Request* handles) {
  if (handles == nullptr || count <= 0) return next(count, handles);
  int result = MPI_SUCCESS;
  for (int index = 0; index < count && result == MPI_SUCCESS; ++index)
    result = start_one(LOCKSTEP_NEXT(Start), &handles[index]);
  return result;
}

int cancel(decltype(&PMPI_Cancel) next, MPI_Request* handle) {
  if (Request* request = handle == nullptr ? nullptr : requests.hold(*handle)) {
    request->was_cancelled = true;
    requests.put_back(request, *handle);
  }
  return next(handle);
}

int free_request(decltype(&PMPI_Request_free) next, MPI_Request* handle) {
  if (handle != nullptr) forget(*handle);
  return next(handle);
}

}  // namespace

void track(const MPI_Request* request, const Operation& operation, int32_t ticket) {
  if (request == nullptr || *request == MPI_REQUEST_NULL) {
    lockstep_probe_end(ticket);
  } else if (ticket != kNoTicket) {
    insert({.handle = *request, .operation = operation, .ticket = ticket});
  }
}

void track_persistent(MPI_Request request, const Operation& operation) {
  insert({.handle = request, .operation = operation, .ticket = kNoTicket, .is_persistent = true});
}

LOCKSTEP_WRAP(Wait, 2, wait_one)
LOCKSTEP_WRAP(Waitall, 3, wait_all)
LOCKSTEP_WRAP(Waitany, 4, wait_any)
LOCKSTEP_WRAP(Waitsome, 5, wait_or_test_some)
LOCKSTEP_WRAP(Test, 3, test_one)
LOCKSTEP_WRAP(Testall, 4, test_all)
LOCKSTEP_WRAP(Testany, 5, test_any)
LOCKSTEP_WRAP(Testsome, 5, wait_or_test_some)
LOCKSTEP_WRAP(Request_get_status, 3, get_status)
LOCKSTEP_WRAP(Start, 1, start_one)
LOCKSTEP_WRAP(Startall, 2, start_all)
LOCKSTEP_WRAP(Cancel, 1, cancel)
LOCKSTEP_WRAP(Request_free, 1, free_request)

}  // namespace lockstep::probes::mpi
