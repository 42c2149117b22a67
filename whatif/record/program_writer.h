#pragma once

#include <optional>
#include <vector>

#include "stages/timeline/timeline.h"
#include "whatif/program.h"

namespace lockstep::whatif {

// Puts a Program together from recorded times. Each node's delay is what makes it start when it did.
class ProgramWriter {
 public:
  // Something that a node may wait for.
  struct Cause {
    Nanos end{};  // as recorded
    uint32_t node = 0;
    bool of_earlier_step = false;  // then `node` is a stream, and stands for its last node
  };
  using Causes = std::vector<Cause>;

  // The timeline's `unseen` time is idleness, unless it is known to be nothing but waiting and so is left
  // out.
  ProgramWriter(const timeline::Timeline& timeline, const timeline::Step& step,
                bool leaves_out_unseen = false);

  // Of at least one.
  static Nanos last_end(const Causes& causes) { return std::ranges::max(causes, {}, &Cause::end).end; }

  Cause add(Node node, Interval span, const Causes& causes);
  // `call` is one of the timeline's.
  Cause add_call(Node node, const timeline::Call& call, const Causes& causes);

  // The host, as far as it has been written.
  [[nodiscard]] Cause host() const { return host_; }
  // It does its own work until then, if that is later.
  void run_host_until(Nanos time);
  // It is blocked until then, by the `causes` if there are any.
  void block_host_until(Nanos time, Causes causes);

  [[nodiscard]] Program finish() &&;

 private:
  void add_host_work(Activity activity, Nanos duration);

  const timeline::Timeline& timeline_;
  bool leaves_out_unseen_;
  Program program_;
  Cause host_;
  std::vector<std::optional<uint32_t>> last_on_stream_;
};

}  // namespace lockstep::whatif
