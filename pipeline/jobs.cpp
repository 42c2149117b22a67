#include "pipeline/jobs.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "core/algorithms.h"
#include "pipeline/file_names.h"

namespace lockstep::pipeline {
namespace {

// Traces of different ranks that are further apart than this are not of one job, unless they are named alike.
constexpr Nanos kLongestGap = 1h;

// Captures on their way to becoming a job.
struct Cluster {
  std::map<TraceRank, std::vector<Capture>> ranks;
  int32_t world_size = 0;
  Interval span{Nanos::max(), Nanos::min()};
  bool rank_is_assumed = false;

  void add(const Capture& capture) {
    ranks[capture.rank].push_back(capture);
    world_size = std::max(world_size, capture.header().world_size);
    span = {std::min(span.begin, capture.span().begin), std::max(span.end, capture.span().end)};
    rank_is_assumed = rank_is_assumed || capture.rank_is_assumed;
  }

  // Whether the capture is of a process that is already here, or competes with one; nothing if its rank is
  // new. Captures in folders of their own have been put together by the user, whatever their process.
  [[nodiscard]] std::optional<bool> continues_rank(const Capture& capture) const {
    const auto found = ranks.find(capture.rank);
    if (found == ranks.end()) return std::nullopt;
    return std::ranges::any_of(found->second, [&](const Capture& other) {
      // Containers reuse process ids, so the names have to agree as well.
      const bool same_process =
          capture.header().process == other.header().process && capture.pattern == other.pattern;
      return same_process || other.span().overlaps(capture.span()) ||
             other.file->path().parent_path() != capture.file->path().parent_path();
    });
  }

  [[nodiscard]] bool is_same_job(const Cluster& other) const {
    if (world_size != 0 && other.world_size != 0 && world_size != other.world_size) return false;
    bool shares_ranks = false;
    for (const auto& [rank, captures] : other.ranks) {
      const std::optional<bool> continues = continues_rank(captures.front());
      if (continues == true) return true;
      shares_ranks = shares_ranks || continues.has_value();
    }
    return !shares_ranks && !rank_is_assumed && !other.rank_is_assumed &&
           span.overlaps(other.span.widened(kLongestGap));
  }
};

// Files that are named alike belong together until a rank turns up in a new process: the job was run again.
std::vector<Cluster> cluster_by_name(std::vector<Capture> captures) {
  const auto kind_of = [](const Capture& capture) {
    return std::tie(capture.pattern, capture.header().world_size);
  };
  std::ranges::stable_sort(
      captures, {}, [&](const Capture& capture) { return std::pair(kind_of(capture), capture.span()); });

  std::vector<Cluster> clusters;
  for (const std::span<Capture> alike : chunks_by(captures, kind_of)) {
    clusters.emplace_back();
    for (const Capture& capture : alike) {
      if (clusters.back().continues_rank(capture) == false) clusters.emplace_back();
      clusters.back().add(capture);
    }
  }
  return clusters;
}

std::vector<Cluster> join_same_jobs(std::vector<Cluster> clusters) {
  std::ranges::stable_sort(clusters, std::greater(),
                           [](const Cluster& cluster) { return cluster.ranks.size(); });
  std::vector<Cluster> jobs;
  for (Cluster& cluster : clusters) {
    const auto job =
        std::ranges::find_if(jobs, [&](const Cluster& larger) { return larger.is_same_job(cluster); });
    if (job == jobs.end()) {
      jobs.push_back(std::move(cluster));
      continue;
    }
    for (const auto& [rank, captures] : cluster.ranks) {
      for (const Capture& capture : captures) job->add(capture);
    }
  }
  return jobs;
}

// Of rival traces we keep an undamaged one, and then the one named like most of the job's.
Job resolve_rivals(Cluster cluster, const std::filesystem::path& folder) {
  std::map<std::string, int> pattern_counts;
  for (const auto& [rank, captures] : cluster.ranks) {
    for (const Capture& capture : captures) ++pattern_counts[capture.pattern];
  }

  Job job;
  for (auto& [rank, captures] : cluster.ranks) {
    std::ranges::sort(captures, {}, [&](const Capture& capture) {
      const TraceRank named = stated_rank(capture.file->path());
      return std::tuple(!capture.header().damage.empty(), -pattern_counts[capture.pattern],
                        named != kNoRank && named != capture.rank, capture.file->input.path);
    });
    std::vector<Capture>& kept = job.ranks[rank];
    for (const Capture& capture : captures) {
      const auto rival = std::ranges::find_if(kept, [&](const Capture& other) {
        return is_copy(other, capture) || other.span().overlaps(capture.span());
      });
      if (rival == kept.end()) {
        kept.push_back(capture);
      } else if (!is_copy(*rival, capture) || !capture.header().damage.empty()) {
        job.excluded.push_back(exclude(
            capture, fmt::format("{} is also a trace of rank {} at the same time. Remove one of the two, or "
                                 "give each job a folder of its own.",
                                 rival->file->path().lexically_relative(folder).string(), rank.value)));
      }
    }
    std::ranges::sort(kept, {}, &Capture::span);
  }
  return job;
}

// The job whose files are named like this one; otherwise the largest.
Job& job_of(const SourceFile& file, std::vector<Job>& jobs) {
  const std::string pattern = name_pattern(file.path());
  const auto found = std::ranges::find_if(jobs, [&](const Job& job) {
    return !job.ranks.empty() && job.ranks.begin()->second.front().pattern == pattern;
  });
  return found == jobs.end() ? jobs.front() : *found;
}

}  // namespace

std::vector<Job> sort_into_jobs(const std::filesystem::path& path, const RunFolder& folder) {
  std::vector<Exclusion> excluded = project(folder.rejected, [](const SourceFile* file) {
    return Exclusion{file, file->ingested.rejection.message};
  });
  std::vector<Capture> captures = find_captures(folder, excluded);

  std::vector<Job> jobs;
  for (Cluster& cluster : join_same_jobs(cluster_by_name(std::move(captures)))) {
    jobs.push_back(resolve_rivals(std::move(cluster), path));
  }
  if (jobs.empty()) jobs.emplace_back();
  for (Exclusion& exclusion : excluded)
    job_of(*exclusion.file, jobs).excluded.push_back(std::move(exclusion));
  return jobs;
}

}  // namespace lockstep::pipeline
