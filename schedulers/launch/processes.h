#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// Finds processes through /proc. Except where noted, nothing here allocates or takes a lock, so the forked
// child of a process with threads may use it.
namespace lockstep::schedulers {

struct ProcessFacts {
  int64_t id = 0;
  int64_t parent = 0;
  int64_t started = 0;  // in ticks since boot; tells it from a later process with the same id
  bool is_zombie = false;
};

std::optional<ProcessFacts> facts_of_process(int64_t id);
std::optional<ProcessFacts> facts_of_this_process();

void signal_descendants(int signal);

// Those that began with `variable`, as NAME=VALUE, in their environment. Returns how many. Allocates.
int signal_bearers_of(std::string_view variable, int signal);

}  // namespace lockstep::schedulers
