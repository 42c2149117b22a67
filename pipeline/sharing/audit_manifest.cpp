#include "pipeline/sharing/audit_manifest.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "anonymize/sha256.h"
#include "core/algorithms.h"
#include "core/formats.h"
#include "core/text.h"
#include "core/threads.h"
#include "pipeline/analyse.h"
#include "pipeline/open_runs.h"
#include "pipeline/sharing/claims.h"
#include "stages/parse/limits.h"
#include "storage/whole_file.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;
using Digests = std::map<std::string, std::string>;

constexpr int64_t kMaxManifestBytes = int64_t{256} << 20;

// Of everything below the folder but the manifest, hidden or not. What is no plain file has an empty one.
Digests digest_files(const fs::path& folder, int threads) {
  std::vector<std::pair<std::string, std::string>> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    const std::string name = entry.path().lexically_relative(folder);
    if ((entry.is_symlink() || !entry.is_directory()) && name != kAuditManifestFile)
      files.emplace_back(name, "");
  }
  parallel_for(files.size(), threads, [&](size_t i) {
    if (const fs::path path = folder / files[i].first; fs::is_regular_file(path))
      files[i].second = anonymize::sha256_of_file(path);
  });
  return {files.begin(), files.end()};
}

// The digest is of the text without it, and any other spelling of the same JSON counts as an edit.
std::string with_own_digest(Json manifest) {
  manifest.erase("sha256");
  const std::string digest = anonymize::sha256_of_text(manifest.dump(1));
  manifest["sha256"] = digest;
  return manifest.dump(1) + '\n';
}

// Patterns may be private themselves, so they are only counted.
Json describe_policy(const anonymize::Redactor& redactor) {
  const anonymize::Rules& rules = redactor.rules();
  const auto patterns = [](const auto& selection) { return selection.names.size() + selection.card.size(); };
  return {{"name", "public"},
          {"id", redactor.policy_id()},
          {"keeps_hosts", rules.keeps_hosts},
          {"keeps_run_names", rules.keeps_run_names},
          {"keep_patterns", patterns(rules.keep)},
          {"drop_patterns", patterns(rules.drop)}};
}

std::vector<std::string> compare_files(const Digests& listed, const Digests& found) {
  std::vector<std::string> faults;
  for (const auto& [name, digest] : listed) {
    if (!found.contains(name)) faults.push_back(name + " is missing");
  }
  for (const auto& [name, digest] : found) {
    const auto known = listed.find(name);
    if (known == listed.end()) {
      faults.push_back(name + " was added");
    } else if (digest.empty() || known->second != digest) {
      faults.push_back(name + " was edited");
    }
  }
  return faults;
}

std::vector<std::string> audit_run(const fs::path& root, const Json& claimed, int threads) {
  const std::string folder = claimed.at("folder");
  if (!fs::path(folder).has_filename() || fs::path(folder).has_parent_path() || folder == "..")
    return {"the manifest places a run outside its folder"};
  const std::vector<RunResult> runs =
      is_output_folder(root / folder) ? std::vector<RunResult>() : open_runs(root / folder, threads);
  if (runs.size() != 1) return {fmt::format("{} does not hold one run's traces", (root / folder).string())};
  return project(broken_claims(claimed, claims_of(runs.front())), [&](const std::string& broken) {
    return fmt::format("{}: {}", claimed.at("name").get<std::string>(), broken);
  });
}

}  // namespace

std::string write_audit_manifest(const fs::path& folder, std::span<const ClaimedRun> runs,
                                 const anonymize::Redactor& redactor, std::string_view tool_version,
                                 int threads) {
  const auto claimed = [](const ClaimedRun& run) {
    Json entry{{"name", run.result.name}, {"folder", run.folder}};
    entry.update(claims_of(run.result));
    return entry;
  };
  const std::string text = with_own_digest(
      {{"format", formats::kManifest.tag()},
       {"tool", {{"name", "lockstep"}, {"version", tool_version}, {"diagnosis_version", kDiagnosisVersion}}},
       {"policy", describe_policy(redactor)},
       {"runs", project(runs, claimed)},
       {"files", digest_files(folder, threads)}});
  write_file(folder / kAuditManifestFile, text);
  return anonymize::sha256_of_text(text);
}

Audit audit_shared_runs(const fs::path& folder, int threads) try {
  if (FileStamp::of(folder / kAuditManifestFile).bytes > kMaxManifestBytes)
    return {{fmt::format("{} is over the limit of 256 MiB", kAuditManifestFile)}};
  const std::string text = storage::read_file_if_any(folder / kAuditManifestFile);
  parse::check_nesting(text);
  const Json manifest = Json::parse(text);
  const std::string format = manifest.at("format");
  formats::kManifest.refuse_newer(format, folder / kAuditManifestFile);
  if (format != formats::kManifest.tag())
    return {{fmt::format("{} is not of a format that this release knows", kAuditManifestFile)}};

  const Digests listed = manifest.at("files");
  Audit audit{compare_files(listed, digest_files(folder, threads))};
  const bool are_files_whole = audit.faults.empty();
  if (with_own_digest(manifest) != text)
    audit.faults.push_back(fmt::format("{} was edited", kAuditManifestFile));
  if (manifest.at("runs").empty())
    audit.faults.push_back(fmt::format("{} claims nothing", kAuditManifestFile));
  if (!are_files_whole) return audit;

  int64_t values = 0;
  for (const Json& run : manifest.at("runs")) {
    append(audit.faults, audit_run(folder, run, threads));
    values += std::ranges::count_if(run.at("metrics"),
                                    [](const Json& metric) { return !metric.at("value").is_null(); });
  }
  audit.checked = fmt::format("{} as listed, and {} and the findings of {} recomputed.\nSHA-256 of {}: {}",
                              counted(std::ssize(listed), "file"), counted(values, "value"),
                              counted(std::ssize(manifest.at("runs")), "run"), kAuditManifestFile,
                              anonymize::sha256_of_text(text));
  return audit;
} catch (const Json::exception&) {
  return {{fmt::format("{} is damaged", kAuditManifestFile)}};
}

}  // namespace lockstep::pipeline
