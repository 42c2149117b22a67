#include <fmt/core.h>

#include <csignal>
#include <thread>

#include "core/file.h"
#include "schedulers/launch/launcher.h"
#include "schedulers/launch/post_mortem.h"
#include "schedulers/launch/processes.h"
#include "schedulers/launch/supervisor.h"

namespace lockstep::schedulers {
namespace {

class LocalLauncher final : public Launcher {
 public:
  void start(const Launch& launch) override {
    const JobFolder folder(launch.folder);
    if (has_supervisor(folder)) return;
    kill_strays(folder);
    start_supervised(launch);
  }

  std::optional<Ending> poll(const Launch& launch) override {
    const JobFolder folder(launch.folder);
    if (has_supervisor(folder)) return std::nullopt;
    if (const auto exit = folder.read_exit()) return post_mortem(*exit, folder);
    if (kill_strays(folder)) return std::nullopt;
    const bool has_begun = !first_line_of(folder.handle).empty();
    return lost(has_begun ? "its supervisor was killed, or its host went down" : "it was never started");
  }

  void cancel(const Launch& launch) override {
    const JobFolder folder(launch.folder);
    if (has_supervisor(folder)) write_file(folder.cancel, "");
    while (has_supervisor(folder) || kill_strays(folder)) std::this_thread::sleep_for(10ms);
  }

 private:
  // Without their supervisor, only the token tells whose they are. Returns whether there were any.
  static bool kill_strays(const JobFolder& folder) {
    const std::string token = first_line_of(folder.token);
    return !token.empty() && signal_bearers_of(fmt::format("{}={}", kTokenVariable, token), SIGKILL) > 0;
  }
};

}  // namespace

std::unique_ptr<Launcher> make_local_launcher() { return std::make_unique<LocalLauncher>(); }

}  // namespace lockstep::schedulers
