#include "live/watch/watch.h"

#include <fmt/core.h>

#include <thread>

#include "core/file.h"
#include "core/installation.h"
#include "live/agent/agent.h"
#include "live/collector/collector.h"
#include "live/warn.h"
#include "live/watch/environment.h"
#include "live/watch/supervisor.h"

namespace lockstep::live {
namespace {

namespace fs = std::filesystem;

fs::path nameable(const fs::path& libraries, const TemporaryDirectory& scratch) {
  if (fits_in_search_path(libraries)) return libraries;
  fs::create_directory_symlink(libraries, scratch.path() / "lib");
  return scratch.path() / "lib";
}

}  // namespace

int watch(const WatchSettings& settings) {
  Supervisor supervisor;
  const TemporaryDirectory rings("/dev/shm/lockstep-watch-");
  const Command command{
      .words = settings.command,
      .environment = probed_environment(
          {.libraries = nameable(library_folder(), rings), .rings = rings.path(), .job = settings.job})};
  Outlets outlets(settings.outlets);
  Collector collector(settings.collector, outlets);
  Agent agent(rings.path(), collector);
  if (!outlets.metrics_url().empty()) inform("metrics are at " + outlets.metrics_url());

  std::jthread reporting([&agent](const std::stop_token& stop) { agent.run(stop); });
  const int status = supervisor.run(command);
  reporting.request_stop();
  reporting.join();

  if (agent.has_seen_a_rank()) {
    inform("the run is stored in " + (settings.collector.folder / "runs").string());
  } else {
    warn(
        "no rank was seen. The command has to use MPI, NCCL or torch.distributed on this node, and keep "
        "LD_PRELOAD, PYTHONPATH and LOCKSTEP_RINGS. For other nodes, see `lockstep agent --help`.");
  }
  return status;
}

}  // namespace lockstep::live
