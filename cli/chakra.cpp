#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/warn.h"
#include "core/file.h"
#include "core/threads.h"
#include "dashboards/summary.h"
#include "pipeline/exports/chakra_file.h"
#include "pipeline/open_study.h"
#include "pipeline/refusals.h"
#include "whatif/chakra/census.h"
#include "whatif/chakra/export.h"

namespace lockstep::cli {

namespace fs = std::filesystem;

Exit run_export_chakra(const ExportOptions& options) {
  const fs::path folder = options.out;
  pipeline::refuse_export_among_inputs(folder, options.path);
  // A simulator would take the ranks of an earlier export for this one's.
  if (fs::exists(folder) && (!fs::is_directory(folder) || !fs::is_empty(folder)))
    throw UsageError(fmt::format("--out {} is in use. Give a new or empty folder.", options.out));

  const auto [run, card, study, names] = pipeline::open_study(
      {.path = options.path, .run = options.run, .most_steps = 1, .threads = usable_cores()});
  fs::create_directories(folder);
  const auto write = [&folder](const std::string& name, std::string_view content) {
    File::create(folder / name).write(content);
  };
  fmt::print(stderr, "{}", dashboards::render_problems({&run, 1}));
  warn(whatif::chakra::export_step(study, names, run.world_size, write));
  const whatif::Graph& graph = study.graphs().front();
  fmt::print(stderr, "Wrote {}: one step of {}. ASTRA-sim's workload is {}.\n", printable(options.out),
             counted(std::ssize(graph.programs()), "rank"), printable((folder / "chakra").string()));
  return run.problems.empty() ? Exit::kDone : Exit::kIncomplete;
}

Exit run_chakra(const ChakraOptions& options) {
  fmt::print("{}", render_census(pipeline::read_chakra_file(options.file)));
  return Exit::kDone;
}

}  // namespace lockstep::cli
