#pragma once

#include <map>
#include <memory>
#include <set>
#include <stop_token>

#include "live/agent/ring_folder.h"
#include "live/agent/ring_reader.h"
#include "live/counters/sampler.h"

namespace lockstep::live {

// Carries one node's rings to a sink. For one thread at a time.
//
// It buffers nothing itself. A call stays in its ring until the sink has stored it, so whichever of the two
// fails, the next attempt resumes from the ring. Only one batch is ever on its way: a slow sink makes the
// rings fill, and then the probes count what they drop.
class Agent {
 public:
  // Throws Error if it cannot have the folder. `sink` must outlive this.
  Agent(std::filesystem::path rings, Sink& sink);

  // Reports every heartbeat until it is asked to stop, and then sends what is left. Failures are warnings.
  void run(const std::stop_token& stop);

  enum class Outcome : uint8_t { kUpToDate, kBehind, kFailed };
  // One report of each ring.
  Outcome beat();

  [[nodiscard]] bool has_seen_a_rank() const { return rings_found_ > 0; }

 private:
  struct Followed {
    std::unique_ptr<RingReader> reader;
    int64_t number = 0;  // in order of finding
    std::optional<pid_t> process;
    bool is_done = false;  // its last report has been taken, or it is damaged
  };

  [[nodiscard]] Nanos heartbeat() const;
  void find_rings();
  void set_aside(const std::string& name, const std::exception& cause);
  void report_all();
  void send(Batch batch, const std::vector<Followed*>& senders);
  void recover_from(const std::exception& failure);
  void shed_dead_rings();

  RingFolder folder_;
  Sink& sink_;
  Sampler sampler_;
  std::map<std::string, Followed> rings_;  // by file name
  std::set<std::string> set_aside_;
  int64_t rings_found_ = 0;
  std::set<std::string> warnings_;  // those given since the sink last took a batch
};

}  // namespace lockstep::live
