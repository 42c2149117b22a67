#pragma once

#include <span>
#include <vector>

#include "core/results.h"
#include "stages/hang/wait_graph.h"

// What each end of the wait graph is, if the job is hung at all.
namespace lockstep::hang {

enum class OriginKind : uint8_t {
  kMismatch,
  kIdle,        // a rank that is awaited, and is in no call
  kUnstarted,   // a rank whose device does not start what its host has enqueued
  kLeftBehind,  // a rank that is still in a call that its peers have finished
  kSilent,      // a rank that is awaited, and has no record
  kCycle,
  kOneWay,     // all ranks send, or all receive, so there is a cycle; a log does not say between whom
  kFrozen,     // a rank whose watchdog had stopped
  kInFlight,   // a call that all its members have reached
  kVague,      // a call that waits for some of many ranks without a record
  kUnclear,    // a call that timed out, whose other members may be waiting elsewhere
  kUnreadable  // a rank that is awaited, and whose record is damaged or out of date
};

struct Origin {
  OriginKind kind = OriginKind::kIdle;
  std::vector<WaitGraph::Node> nodes;
  RankSet culprits;
  std::vector<const Meeting*> meetings;  // where it shows
  // Another origin would explain it as well. A cycle through queued calls may be none, since the recorder
  // does not say which stream a call is on.
  bool doubtful = false;
};

// In order of kind, and then of rank.
std::vector<Origin> find_origins(const WaitGraph& graph, std::span<const Channel> channels);

// Gloo's sends and receives are not recorded. If only the world group ties the job together, its parts may be
// pipeline stages, and a rank that seems idle may be waiting for another stage.
bool may_hide_transfers(const WaitGraph& graph, std::span<const Channel> channels);

}  // namespace lockstep::hang
