#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "anonymize/redactor.h"
#include "core/results.h"

// manifest.json of a shared run: what a stranger checks it against.
namespace lockstep::pipeline {

constexpr std::string_view kAuditManifestFile = "manifest.json";

struct ClaimedRun {
  std::string folder;  // below the manifest's; "." if that is the run's own
  RunResult result;
};

// Lists all files that are in the `folder`. Returns the manifest's own digest.
std::string write_audit_manifest(const std::filesystem::path& folder, std::span<const ClaimedRun> runs,
                                 const anonymize::Redactor& redactor, std::string_view tool_version,
                                 int threads);

// What `verify` found.
struct Audit {
  std::vector<std::string> faults;  // empty if everything holds
  std::string checked;              // what was checked, as a sentence
  std::string remedy = "Fetch it again, or ask whoever made it.";
};

Audit audit_shared_runs(const std::filesystem::path& folder, int threads);

}  // namespace lockstep::pipeline
