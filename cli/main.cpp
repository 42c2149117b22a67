#include <malloc.h>

#include <csignal>
#include <cstdio>
#include <system_error>

#include "cli/grammar/command_line.h"
#include "core/exchange.h"
#include "core/text.h"
#include "live/watch/supervisor.h"
#include "schedulers/stop.h"

namespace lockstep::cli {
namespace {

// Each file needs a few megabytes of buffers. By default glibc returns them to the kernel after every file,
// and then faults them in again.
void keep_freed_memory() {
#ifdef __GLIBC__
  mallopt(M_MMAP_THRESHOLD, 8 << 20);
  mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
}

}  // namespace

Exit report_failure(const std::exception& error) {
  std::fputs(("lockstep: " + printable(error.what()) + '\n').c_str(), stderr);
  if (const auto* job = dynamic_cast<const live::CannotStart*>(&error)) return static_cast<Exit>(job->status);
  const auto* agreed = dynamic_cast<const AgreedFailure*>(&error);
  if (agreed != nullptr && agreed->kind == AgreedFailure::Kind::kStopped) {
    // The signal may have gone to another process only.
    const int signal = schedulers::stop_signal();
    return static_cast<Exit>(static_cast<int>(Exit::kStopped) + (signal != 0 ? signal : SIGUSR1));
  }
  const bool usage = agreed != nullptr ? agreed->kind == AgreedFailure::Kind::kUsage
                                       : dynamic_cast<const UsageError*>(&error) != nullptr;
  return usage ? Exit::kUsage : Exit::kFailed;
}

}  // namespace lockstep::cli

int main(int argc, char** argv) {
  try {
    lockstep::cli::keep_freed_memory();
    const lockstep::cli::Exit status = lockstep::cli::run_command_line(argc, argv);
    if (std::fflush(stdout) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write to stdout");
    return static_cast<int>(status);
  } catch (const std::exception& error) {
    return static_cast<int>(lockstep::cli::report_failure(error));
  }
}
