#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/commands.h"
#include "core/algorithms.h"
#include "core/error.h"
#include "core/installation.h"

namespace lockstep::cli {
namespace {

struct Part {
  std::string_view name;
  std::filesystem::path (*folder)();
  std::string_view within;

  [[nodiscard]] std::string path() const { return within.empty() ? folder() : folder() / within; }
};

constexpr std::array kParts{
    Part{"slurm", data_folder, "slurm"},
    Part{"dashboards", data_folder, "dashboards"},
    Part{"monitor", data_folder, "scripts/monitor"},
    Part{"schema", data_folder, "cards/card.schema.json"},
    Part{"completion", data_folder, "completion.bash"},
    Part{"examples", data_folder, "examples"},
    Part{"docs", data_folder, "docs"},
    Part{"probes", library_folder, ""},
    Part{"agents", library_folder, "agents"},
};

}  // namespace

Exit run_paths(const PathsOptions& options) {
  if (options.name.empty()) {
    for (const Part& part : kParts) fmt::print("{:<12}{}\n", part.name, part.path());
    return Exit::kDone;
  }
  const auto* part = std::ranges::find(kParts, options.name, &Part::name);
  if (part == kParts.end()) {
    throw UsageError(fmt::format("there is no path '{}'. Give one of: {}.", options.name,
                                 fmt::join(project(kParts, &Part::name), ", ")));
  }
  fmt::print("{}\n", part->path());
  return Exit::kDone;
}

}  // namespace lockstep::cli
