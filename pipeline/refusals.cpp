#include "pipeline/refusals.h"

#include <fmt/format.h>

#include "core/algorithms.h"
#include "core/text.h"
#include "pipeline/file_names.h"
#include "pipeline/run_folders.h"
#include "pipeline/upkeep/matching.h"
#include "storage/output_folder.h"

namespace lockstep::pipeline {
namespace {

namespace fs = std::filesystem;

fs::path relative_to(const fs::path& path, const fs::path& folder) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path), ignored)
      .lexically_relative(fs::weakly_canonical(fs::absolute(folder), ignored));
}

}  // namespace

bool lies_in(const fs::path& path, const fs::path& folder) {
  const fs::path below = relative_to(path, folder);
  return !below.empty() && *below.begin() != "..";
}

void fail_for_lack_of_traces(std::span<const fs::path> paths) {
  throw NoTraces(fmt::format(
      "no traces in {}. Give a folder of PyTorch, XLA or Nsight Systems traces, Flight Recorder "
      "dumps or logs with NCCL's lines: plain, gzip or zstd. An archive has to be unpacked first.",
      fmt::join(project(paths, [](const fs::path& path) { return path.string(); }), ", ")));
}

void refuse_output_among_inputs(const fs::path& out, std::span<const InputFile> inputs,
                                std::span<const fs::path> paths) {
  const fs::path folder = normal_path(out);
  const bool is_searched =
      std::ranges::any_of(paths, [&](const fs::path& path) { return is_within(folder, normal_path(path)); });
  // Other files, such as the logs of earlier nights, may well lie there.
  const auto would_be_hidden = [&](const InputFile& file) {
    return is_within(file.path, folder) && (file.given || (is_searched && named_like_trace(file.path)));
  };
  std::error_code ignored;
  if (std::ranges::any_of(inputs, would_be_hidden) ||
      std::ranges::any_of(paths, [&](const fs::path& path) { return fs::equivalent(path, out, ignored); })) {
    throw UsageError(
        fmt::format("--out {} holds the input, which is never written to. Give --out a folder of its own.",
                    out.string()));
  }
}

void refuse_export_among_inputs(const fs::path& file, const fs::path& input) {
  if (!lies_in(file, input)) return;
  if (storage::OutputFolder::is_one(input)) {
    const fs::path below = relative_to(file, input);
    std::error_code ignored;
    if (!fs::exists(file, ignored) || (!below.has_parent_path() && contains(below.native(), ".json"))) return;
    throw UsageError(
        fmt::format("--out {} is one of the output folder's own files. Choose another name.", file.string()));
  }
  throw UsageError(fmt::format(
      "--out {} lies in the input, where it would be taken for a trace. Put it elsewhere.", file.string()));
}

void refuse_emptied_roots(std::span<const fs::path> roots, const Holdings& held) {
  for (const fs::path& root : roots) {
    std::error_code ignored;
    if (!fs::is_directory(root, ignored) || !fs::is_empty(root, ignored)) continue;
    for (size_t i = 0; i < held.runs.size(); ++i) {
      if (held.runs[i].archived || !lay_under({&root, 1}, held.runs[i], held.entries[i])) continue;
      throw Error(
          fmt::format("{} is empty, but held {}. Check that it is mounted. If it was purged, put any "
                      "file in it, and its runs will be archived.",
                      root.string(), held.runs[i].name));
    }
  }
}

}  // namespace lockstep::pipeline
