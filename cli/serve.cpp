#include "pipeline/outlets/serve.h"

#include <fmt/core.h>

#include <cstdio>

#include "cli/commands.h"
#include "core/text.h"
#include "live/cluster/daemon.h"

namespace lockstep::cli {

Exit run_serve(const ServeOptions& options) {
  pipeline::FolderService service(
      options.folder,
      options.since.empty() ? std::nullopt : std::optional(dashboards::Window::parse(options.since)));

  const live::Daemon daemon;  // before the server starts its threads
  const http::Server server(options.listen, std::ref(service));
  fmt::print("Serving {} at {}\n", printable(options.folder), server.url());
  std::fflush(stdout);
  daemon.wait_for_stop();
  return Exit::kDone;
}

}  // namespace lockstep::cli
