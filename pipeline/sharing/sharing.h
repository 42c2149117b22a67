#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/results.h"

// The two ways to give runs to strangers. Each analyses a run before and after concealing it, and throws
// Error, having published nothing, if the results differ or the scan finds a leak.
namespace lockstep::pipeline {

struct SharingRequest {
  std::filesystem::path path;
  std::vector<std::string> runs;  // none for all
  std::filesystem::path out;
  std::filesystem::path key_file;
  std::filesystem::path policy_file;  // may be empty, as may the classifier
  std::filesystem::path classifier;
  std::string tool_version;
  int threads = 1;
};

struct Shared {
  std::vector<RunResult> runs;    // as strangers will see them
  std::vector<RunResult> failed;  // left out, for lack of any usable file; concealed too
  std::string redactions;         // what was kept, renamed and dropped
  std::string manifest_digest;    // of a shared run
};

// From traces or an output folder, writes a folder that `process` takes and `verify` checks. Several runs get
// a folder each within it.
Shared share_runs(const SharingRequest& request);

// Adds runs of an internal output folder to a public one.
Shared publish_runs(const SharingRequest& request);

}  // namespace lockstep::pipeline
