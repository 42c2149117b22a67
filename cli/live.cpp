#include <fmt/core.h>

#include <thread>

#include "cli/commands.h"
#include "core/installation.h"
#include "core/text.h"
#include "live/agent/agent.h"
#include "live/cluster/connection.h"
#include "live/cluster/daemon.h"
#include "live/collector/collector.h"
#include "live/watch/environment.h"
#include "live/watch/supervisor.h"
#include "live/watch/watch.h"

namespace lockstep::cli {
namespace {

live::CollectorSettings collector_settings(const LiveOptions& options) {
  const double grace = options.grace_seconds.value_or(10 * options.hang_after_seconds);
  if (grace < options.hang_after_seconds) throw UsageError("--grace cannot be shorter than --hang-after.");
  return {.folder = options.out,
          .hang_after = round_nanos(options.hang_after_seconds * 1e9),
          .grace = round_nanos(grace * 1e9),
          .kept_bytes = options.keep_mib << 20};
}

live::OutletSettings outlet_settings(const LiveOptions& options) {
  return {.folder = options.out,
          .metrics_listen = options.metrics,
          .webhook = options.webhook,
          .remedy_command = options.remedy};
}

}  // namespace

Exit run_watch(const WatchOptions& options) {
  return static_cast<Exit>(live::watch({.collector = collector_settings(options.live),
                                        .outlets = outlet_settings(options.live),
                                        .job = options.name,
                                        .command = options.command}));
}

Exit run_probe(const ProbeOptions& options) {
  live::become({.words = options.command,
                .environment = live::probed_environment(
                    {.libraries = library_folder(), .rings = options.rings, .job = options.name})});
}

Exit run_agent(const AgentOptions& options) {
  const live::Daemon daemon;
  const live::LinkSettings settings = live::settle(options.link);
  const std::unique_ptr<live::Sink> link = live::load_transport().link(settings);
  const std::string rings = options.rings.empty() ? probes::ring_folder() : options.rings;
  live::Agent agent(rings, *link);
  fmt::print("Reporting {} to {}\n", printable(rings), settings.address);
  std::fflush(stdout);

  const std::jthread reporting([&agent](const std::stop_token& stop) { agent.run(stop); });
  daemon.wait_for_stop();
  return Exit::kDone;
}

Exit run_collect(const CollectOptions& options) {
  const live::Daemon daemon;
  const live::CollectorSettings judging = collector_settings(options.live);
  const live::ListenerSettings listening = live::settle(options.listen);
  const live::Transport& transport = live::load_transport();
  live::Outlets outlets(outlet_settings(options.live));
  live::Collector collector(judging, outlets);
  live::Doorkeeper doorkeeper(collector);
  const std::unique_ptr<live::Listener> listener = transport.listen(listening, doorkeeper);
  fmt::print("Collecting at {}:{}\n", listening.address.substr(0, listening.address.rfind(':')),
             listener->port());
  if (!outlets.metrics_url().empty()) fmt::print("Metrics are at {}\n", outlets.metrics_url());
  std::fflush(stdout);

  daemon.wait_for_stop();
  return Exit::kDone;
}

}  // namespace lockstep::cli
