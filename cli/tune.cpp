#include "tuning/collectives/tune.h"

#include "cli/commands.h"
#include "live/watch/supervisor.h"

namespace lockstep::cli {

Exit run_tune(const TuneOptions& options) try {
  return static_cast<Exit>(tuning::collectives::tune({.folder = options.out,
                                                      .command = options.command,
                                                      .table = options.table,
                                                      .calls = options.max_calls,
                                                      .lost_seconds = options.max_lost_seconds,
                                                      .share = options.max_share}));
} catch (const live::CannotStart& error) {
  report_failure(error);
  return static_cast<Exit>(error.status);
}

}  // namespace lockstep::cli
