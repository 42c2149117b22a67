#include "tuning/collectives/tune.h"

#include "cli/commands.h"

namespace lockstep::cli {

Exit run_tune(const TuneOptions& options) {
  return static_cast<Exit>(tuning::collectives::tune({.folder = options.out,
                                                      .command = options.command,
                                                      .table = options.table,
                                                      .calls = options.max_calls,
                                                      .lost_seconds = options.max_lost_seconds,
                                                      .share = options.max_share}));
}

}  // namespace lockstep::cli
