#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/warn.h"
#include "core/threads.h"
#include "dashboards/summary.h"
#include "pipeline/sharing/sharing.h"

namespace lockstep::cli {
namespace {

pipeline::SharingRequest request_of(const ShareOptions& options) {
  return {.path = options.path,
          .runs = options.runs,
          .out = options.out,
          .key_file = options.key_file,
          .policy_file = options.policy_file,
          .classifier = options.classifier,
          .tool_version = std::string(program_version()),
          .threads = options.threads > 0 ? options.threads : usable_cores()};
}

Exit report(const pipeline::Shared& shared, const ShareOptions& options) {
  warn_of_open_key(options.key_file);
  const std::string problems =
      dashboards::render_problems(shared.runs) + dashboards::render_problems(shared.failed);
  fmt::print(stderr, "{}", problems);
  fmt::print("{}Every built-in metric and finding of {} equals the original's.\n", shared.redactions,
             counted(std::ssize(shared.runs), "run"));
  for (const RunResult& run : shared.runs)
    fmt::print("  {}  {}\n", printable(run.name), name_of(run.verdict));
  fmt::print("Timing, sizes and groups still show the model and the topology.\n");
  return problems.empty() ? Exit::kDone : Exit::kIncomplete;
}

}  // namespace

Exit run_anonymize(const ShareOptions& options) {
  const pipeline::Shared shared = pipeline::share_runs(request_of(options));
  const Exit status = report(shared, options);
  fmt::print("Wrote {}\nSHA-256 of manifest.json: {}\n", printable(options.out), shared.manifest_digest);
  return status;
}

Exit run_publish(const ShareOptions& options) {
  report(pipeline::publish_runs(request_of(options)), options);
  fmt::print("Site: {}\n", printable((std::filesystem::path(options.out) / "site" / "index.html").string()));
  return Exit::kDone;  // the job that made the internal folder has reported its damaged input
}

}  // namespace lockstep::cli
