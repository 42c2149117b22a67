#include <fmt/core.h>

#include "anonymize/card_writer.h"
#include "anonymize/public_script.h"
#include "core/text.h"
#include "pipeline/artifacts.h"
#include "pipeline/open_runs.h"
#include "pipeline/planned_runs.h"
#include "pipeline/refusals.h"
#include "pipeline/sharing/audit_manifest.h"
#include "pipeline/sharing/claims.h"
#include "pipeline/sharing/conceal_plan.h"
#include "pipeline/sharing/leak_scan.h"
#include "pipeline/sharing/ledger_file.h"
#include "pipeline/sharing/shared_plan.h"
#include "pipeline/sharing/shared_trace.h"
#include "pipeline/sharing/sharing.h"
#include "stages/parse/byte_source.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

// A hidden folder within the one that is to be written. Unless it is committed, both are left as they were.
class Draft {
 public:
  explicit Draft(fs::path out) : out_(std::move(out)), path_(out_ / ".lockstep-draft") {
    std::error_code error;
    const auto is_other = [this](const fs::directory_entry& entry) { return entry.path() != path_; };
    if (std::any_of(fs::directory_iterator(out_, error), fs::directory_iterator(), is_other)) {
      throw UsageError(fmt::format(
          "--out {} is not empty, and what is in it would be shared too. Give a new folder.", out_.string()));
    }
    is_new_ = !fs::exists(out_, error);
    fs::remove_all(path_, error);  // what a killed job left
    if (fs::create_directories(path_, error); error) {
      throw Error(fmt::format("cannot write to {}: {}. Give --out a folder that you can write to.",
                              out_.string(), error.message()));
    }
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
    if (is_new_) fs::remove(out_, ignored);  // only if it is empty
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

  // The manifest comes last, so a folder that has one is whole.
  void commit() const {
    std::vector<fs::path> entries{fs::directory_iterator(path_), fs::directory_iterator()};
    std::ranges::partition(entries,
                           [](const fs::path& entry) { return entry.filename() != kAuditManifestFile; });
    for (const fs::path& entry : entries) fs::rename(entry, out_ / entry.filename());
  }

 private:
  fs::path out_, path_;
  bool is_new_ = false;
};

// An output folder keeps no script's text.
void write_scripts(const Manifest& manifest, anonymize::Redactor& redactor, const fs::path& folder) {
  int written = 0;
  for (const Artifact& artifact : manifest.run.artifacts) {
    if (artifact.kind != ArtifactKind::kLaunchScripts || manifest.folder.empty()) continue;
    std::string text;
    try {
      text = parse::read_text(manifest.folder / artifact.file, kMaxLaunchScriptBytes);
    } catch (const Error&) {
      continue;  // no result depends on it
    }
    write_file(folder / fmt::format("launch-{}.sh", ++written),
               anonymize::public_script(text, redactor.ledger()));
  }
}

void write_run(Manifest& manifest, const ShardCache& cache, Concealer& concealer, int threads,
               const fs::path& folder) {
  const auto write_trace = [&](const ShardSource&, const Manifest& capture, TraceRank rank, size_t window,
                               const Trace& trace) {
    std::string name = fmt::format("rank{}", rank.value);
    if (&capture != &manifest)
      name += fmt::format(".capture{}", &capture - manifest.other_captures.data() + 2);
    if (window > 0) name += fmt::format(".window{}", window + 1);
    write_shared_trace(folder / (name += ".trace.json.gz"), trace);
    return name;
  };
  const auto write_dump = [&](const DumpSource& dump, const RankRecord& record) {
    std::string name = fmt::format("rank{}.dump.json.gz", dump.rank.value);
    write_shared_dump(folder / name, record);
    return name;
  };
  fs::create_directories(folder);
  write_scripts(manifest, concealer.redactor(), folder);
  conceal_run(manifest, cache, concealer, threads, {write_trace, write_dump});
  write_file(folder / kSharedPlanFile, render_shared_plan(manifest));
  if (!manifest.run.card.fields.empty())
    write_file(folder / "workload_card.yaml", anonymize::render_card(manifest.run.card));
}

// A kept name may have any characters, and a name from a tree has slashes.
std::string folder_for(const std::string& name, anonymize::Redactor& redactor) {
  const bool is_plain =
      !name.starts_with('.') && !contains(name, "/") && name != kAuditManifestFile && name != kLedgerFile;
  if (redactor.rules().keeps_run_names && is_plain) return name;
  return redactor.rename(anonymize::Subject::kRun, "run", name);
}

}  // namespace

Shared share_runs(const SharingRequest& request) {
  Concealer concealer(request.key_file, request.policy_file);
  refuse_secrets_within(request.out, {request.key_file, request.policy_file});
  if (lies_in(request.out, request.path)) {
    throw UsageError(fmt::format("--out {} lies in the input, which is never written to. Put it elsewhere.",
                                 request.out.string()));
  }
  const Draft draft(request.out);
  PlannedRuns planned(request.path, concealer, request.threads, request.runs, request.classifier);
  anonymize::Redactor& redactor = concealer.redactor();
  const auto is_usable = [](const Manifest& manifest) { return manifest.run.status != Status::kFailed; };
  if (std::ranges::none_of(planned.manifests(), is_usable)) {
    const Problem& problem = planned.manifests().front().run.problems.at(0);
    throw Error(fmt::format("nothing in {} can be shared. {}: {}", request.path.string(), problem.file,
                            problem.message));
  }
  const bool is_alone = std::ranges::count_if(planned.manifests(), is_usable) == 1;

  Shared shared;
  std::vector<ClaimedRun> claimed;
  for (Manifest& manifest : planned.manifests()) {
    if (!is_usable(manifest)) {
      conceal_run(manifest, planned.cache(), concealer, request.threads, {});
      shared.failed.push_back(manifest.run);
      continue;
    }
    const RunResult original = planned.analyse(manifest);
    const std::string folder = is_alone ? "." : folder_for(original.name, redactor);
    write_run(manifest, planned.cache(), concealer, request.threads, draft.path() / folder);
    // Read back as a stranger will read it.
    RunResult result = std::move(open_runs(draft.path() / folder, request.threads).at(0));
    require_same_results(original, result);
    result.name = manifest.run.name;
    claimed.push_back({folder, std::move(result)});
  }
  std::ranges::sort(claimed, {}, [](const ClaimedRun& run) -> const std::string& { return run.result.name; });

  write_ledger(draft.path(), concealer.key(), redactor.ledger());
  shared.manifest_digest =
      write_audit_manifest(draft.path(), claimed, redactor, request.tool_version, request.threads);
  const LeakScan scan(redactor.ledger());
  scan.scan_folder(draft.path(), request.threads);
  draft.commit();
  shared.redactions = scan.report();
  for (ClaimedRun& run : claimed) shared.runs.push_back(std::move(run.result));
  return shared;
}

}  // namespace lockstep::pipeline
