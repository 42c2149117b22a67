#pragma once

#include <filesystem>
#include <span>

#include "core/error.h"
#include "pipeline/discover.h"
#include "pipeline/upkeep/holdings.h"

// The PATHs for which a job does not start. Each of these throws Error.
namespace lockstep::pipeline {

// Whether `path` is the `folder` or below it, once links are followed. Neither need exist.
bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder);

class NoTraces : public Error {
 public:
  using Error::Error;
};

[[noreturn]] void fail_for_lack_of_traces(std::span<const std::filesystem::path> paths);

// An output folder is never searched for traces, so one that holds them would hide them from then on.
void refuse_output_among_inputs(const std::filesystem::path& out, std::span<const InputFile> inputs,
                                std::span<const std::filesystem::path> paths);

// A mount that fails leaves its mount point behind, which must not pass for a purge.
void refuse_emptied_roots(std::span<const std::filesystem::path> roots, const Holdings& held);

// A timeline that is written among the traces at `input` would be read as one of them from then on.
// If that is an output folder, its own files must stay as they are.
void refuse_export_among_inputs(const std::filesystem::path& file, const std::filesystem::path& input);

}  // namespace lockstep::pipeline
