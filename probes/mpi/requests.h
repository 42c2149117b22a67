#pragma once

#include <tuple>

#include "probes/mpi/operation.h"

// Calls that go on after MPI has returned. Each stays open until a wait or a test finds it complete.
namespace lockstep::probes::mpi {

// Takes over the ticket. Without a request, as after an error, it ends the call.
void track(const MPI_Request* request, const Operation& operation, int32_t ticket);
// The operation is entered anew by each MPI_Start.
void track_persistent(MPI_Request request, const Operation& operation);

template <class... Arguments>
auto last_of(Arguments... arguments) {
  return std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...));
}

// Wrappers for LOCKSTEP_WRAP. `describe` makes an Operation of the call's arguments.

constexpr auto blocking(auto describe) {
  return [=](auto next, auto... arguments) {
    const BlockingCall call(describe(arguments...));
    return next(arguments...);
  };
}

constexpr auto nonblocking(auto describe) {
  return [=](auto next, auto... arguments) {
    const Operation operation = describe(arguments...);
    const int32_t ticket = operation.enter();
    const int result = next(arguments...);
    track(result == MPI_SUCCESS ? last_of(arguments...) : nullptr, operation, ticket);
    return result;
  };
}

constexpr auto persistent(auto describe) {
  return [=](auto next, auto... arguments) {
    const int result = next(arguments...);
    if (result == MPI_SUCCESS) track_persistent(*last_of(arguments...), describe(arguments...));
    return result;
  };
}

}  // namespace lockstep::probes::mpi
