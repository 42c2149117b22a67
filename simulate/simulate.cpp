#include "simulate/simulate.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <future>

#include "simulate/kineto.h"
#include "simulate/truth.h"
#include "simulate/validate.h"

namespace lockstep::simulate {
namespace {

namespace fs = std::filesystem;

// Absolute, without links, and without a slash at the end.
fs::path resolved(const fs::path& path) {
  const fs::path full = fs::weakly_canonical(fs::absolute(path));
  return full.has_filename() ? full : full.parent_path();
}

bool holds_only_truth(const fs::path& path) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);)
    if (!is_truth_line(line) || file.eof()) return false;
  return true;
}

void check(const Destination& destination) {
  const fs::path& folder = destination.folder;
  if (folder.empty()) throw BadJob("--out needs a folder's name");
  if (fs::exists(folder) && !(fs::is_directory(folder) && fs::is_empty(folder)))
    throw BadJob(fmt::format("{} is in use; give --out a new or empty folder", folder.string()));
  if (destination.truth.empty()) return;
  const fs::path truth = resolved(destination.truth);
  if (*truth.lexically_relative(resolved(folder)).begin() != "..")
    throw BadJob("--truth must be outside --out, where an analysis of the run cannot see it");
  if (fs::exists(truth) && !(fs::is_regular_file(truth) && holds_only_truth(truth)))
    throw BadJob(
        fmt::format("{} is not a truth file; give --truth another name", destination.truth.string()));
}

void for_each_rank(const std::vector<Rank>& ranks, int threads, const auto& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers(std::min<size_t>(threads, ranks.size()));
  for (std::future<void>& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (size_t index = next++; index < ranks.size(); index = next++) work(ranks[index]);
    });
  }
  for (std::future<void>& worker : workers) worker.get();
}

Nanos length_of(const Run& run) { return std::ranges::max_element(run, {}, &RankRun::finish)->finish(); }

}  // namespace

Summary simulate(const Job& job, const Destination& destination, int threads) {
  validate(job);
  check(destination);
  const Layout layout(job);
  std::vector<Rank> recorded = layout.ranks();
  std::erase_if(recorded, [&](Rank rank) {
    return std::ranges::binary_search(job.recording.missing_ranks, rank.value);
  });

  // Opened first, so that a bad path fails before the work.
  std::optional<OutputFile> truth;
  if (!destination.truth.empty()) {
    fs::create_directories(resolved(destination.truth).parent_path());
    truth.emplace(destination.truth, OutputFile::Mode::kAppend);
  }

  Summary summary;
  Injector injector(layout);
  Nanos capture_start{};
  for (int index = 0; index < job.recording.captures; ++index) {
    const Capture capture(job, index);
    const Steps steps = capture.simulated();
    fs::path folder = destination.folder;
    if (job.recording.captures > 1) folder /= fmt::format("iteration_{}", steps.first.value + job.steps);
    fs::create_directories(folder);

    const Run run = injector.run(capture);
    for_each_rank(recorded, threads, [&](Rank rank) {
      OutputFile file(folder / (trace_file_name(layout, rank) + (destination.plain ? "" : ".gz")),
                      destination.plain ? OutputFile::Mode::kCreate : OutputFile::Mode::kCreateGzip);
      write_trace({layout, capture, capture_start, rank, run[rank.value]}, file);
      file.close();
    });

    const Nanos step = length_of(run) / steps.count();
    capture_start += step * (Capture(job, index + 1).simulated().first.value - steps.first.value);
    summary.files += static_cast<int>(recorded.size());
    summary.mean_step += step / job.recording.captures;
  }

  if (truth) {
    truth->write(truth_line(resolved(destination.folder).filename().string(), layout, injector.sites()));
    truth->close();
  }
  return summary;
}

}  // namespace lockstep::simulate
