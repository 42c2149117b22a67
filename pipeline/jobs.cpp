#include "pipeline/jobs.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "core/algorithms.h"
#include "pipeline/file_names.h"
#include "pipeline/profilers.h"
#include "pipeline/replicas.h"
#include "pipeline/run_names.h"

namespace lockstep::pipeline {
namespace {

// Traces of different ranks that are further apart than this are not of one job, unless they are named alike.
constexpr Nanos kLongestGap = 1h;

// Captures on their way to becoming a job.
struct Cluster {
  RankCaptures ranks;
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

// Whether the job may be the one that has at least this many ranks and this id.
bool may_be(const Job& job, int32_t least_world_size, const std::string& job_id) {
  int32_t world_size = job.dumps.world_size;
  if (!job.ranks.empty()) {
    const TraceHeader& header = job.header();
    if (!job_id.empty() && !header.job_id.empty() && job_id != header.job_id) return false;
    world_size = std::max(world_size, header.world_size);
  }
  return world_size == 0 || least_world_size <= world_size;
}

// Gives each job the one of `sets` that `fits` it and no other job, and removes those from `sets`. A guess
// could call a sound job hung.
template <class Set>
void pair_off(std::vector<Job>& jobs, Set Job::* slot, std::vector<Set>& sets, auto fits) {
  for (Job& job : jobs) {
    const auto fits_job = [&](const Set& set) { return fits(job, set); };
    if (std::ranges::count_if(sets, fits_job) != 1) continue;
    const auto set = std::ranges::find_if(sets, fits_job);
    if (std::ranges::count_if(jobs, [&](const Job& other) { return fits(other, *set); }) != 1) continue;
    job.*slot = std::move(*set);
    sets.erase(set);
  }
}

void add_dumps(std::vector<Job>& jobs, std::vector<DumpSet> sets) {
  pair_off(jobs, &Job::dumps, sets, [](const Job& job, const DumpSet& set) {
    const int32_t traced = job.header().world_size;
    return may_be(job, set.least_world_size, "") &&
           (set.world_size == 0 || traced == 0 || set.world_size == traced);
  });
  for (DumpSet& set : sets) jobs.push_back({.dumps = std::move(set)});
}

void add_logs(std::vector<Job>& jobs, std::vector<LogSet> sets) {
  const auto fits = [](const Job& job, const LogSet& set) {
    return job.logs.files.empty() && may_be(job, set.least_world_size(), set.job_id);
  };
  // Where several fit, an id decides; and a job writes dumps when it times out.
  pair_off(jobs, &Job::logs, sets, [&](const Job& job, const LogSet& set) {
    return fits(job, set) && !job.ranks.empty() && !set.job_id.empty() && job.header().job_id == set.job_id;
  });
  pair_off(jobs, &Job::logs, sets, [&](const Job& job, const LogSet& set) {
    return fits(job, set) && set.timed_out && !job.dumps.dumps.empty();
  });
  pair_off(jobs, &Job::logs, sets, fits);
  // Each profiler may have had a launch, and a log, of its own.
  const bool was_launched_again = jobs.size() == 1 && !jobs.front().other_captures.empty();
  const auto says_nothing = [&](const LogSet& set) {
    return !set.timed_out && !set.has_calls && (was_launched_again || !set.has_ranks());
  };
  if (!jobs.empty()) std::erase_if(sets, says_nothing);
  for (LogSet& set : sets) jobs.push_back({.logs = std::move(set)});
}

// Among several jobs, a benchmark goes to the one that it is named after. Only traces show that repeated
// benchmarks were of one job.
void add_benchmarks(std::vector<Job>& jobs, BenchmarkSet benchmarks) {
  if (benchmarks.empty()) return;
  if (jobs.size() == 1 && (!jobs.front().ranks.empty() || are_of_different_kinds(benchmarks))) {
    jobs.front().benchmarks = std::move(benchmarks);
    return;
  }
  std::map<std::string, Job*> by_stem;
  for (Job& job : jobs) {
    if (!job.ranks.empty()) by_stem.try_emplace(common_stem(job), &job);
  }
  std::erase_if(benchmarks, [&](const BenchmarkSource& benchmark) {
    for (std::string stem = stem_of(benchmark.file->path());; stem.resize(stem.find_last_of("-_. "))) {
      if (by_stem.contains(stem)) {
        by_stem[stem]->benchmarks.push_back(benchmark);
        return true;
      }
      if (stem.find_last_of("-_. ") == std::string::npos) return false;
    }
  });
  if (!benchmarks.empty() && are_of_different_kinds(benchmarks)) {
    jobs.push_back({.benchmarks = std::move(benchmarks)});
    return;
  }
  for (const BenchmarkSource& benchmark : benchmarks) jobs.push_back({.benchmarks = {benchmark}});
}

std::vector<Job> find_traced_jobs(const std::filesystem::path& path, const RunFolder& folder, bool has_card,
                                  std::vector<Exclusion>& excluded) {
  std::map<Profiler, std::vector<const SourceFile*>> traces;
  for (const SourceFile* trace : folder.traces) traces[trace->ingested.header->profiler].push_back(trace);

  std::vector<Job> jobs;
  for (const Profiler profiler : {Profiler::kKineto, Profiler::kProbe}) {  // whose files state their ranks
    std::vector<Capture> captures = find_captures(traces[profiler], excluded);
    number_replicas(captures);
    for (Cluster& cluster : join_same_jobs(cluster_by_name(std::move(captures))))
      jobs.push_back(resolve_rivals(std::move(cluster), path));
  }
  for (const Profiler profiler : {Profiler::kXla, Profiler::kNsight, Profiler::kTimeline}) {
    for (RankCaptures& ranks : number_host_files(traces[profiler], has_card, excluded))
      jobs.push_back({.ranks = std::move(ranks)});
  }
  join_profilers(jobs, has_card);
  return jobs;
}

// The job whose files are named like this one; otherwise the largest.
Job& job_of(const SourceFile& file, std::vector<Job>& jobs) {
  const std::string pattern = capture_pattern(file.path());
  const auto found = std::ranges::find_if(jobs, [&](const Job& job) {
    return (!job.ranks.empty() && job.ranks.begin()->second.front().pattern == pattern) ||
           std::ranges::any_of(job.dumps.damaged, [&](const auto& entry) { return entry.second == &file; });
  });
  return found == jobs.end() ? jobs.front() : *found;
}

}  // namespace

std::vector<const SourceFile*> Job::leading_files() const {
  std::vector<const SourceFile*> files;
  for (const auto& [rank, captures] : ranks) append(files, project(captures, &Capture::file));
  if (files.empty()) files = project(dumps.dumps, [](const auto& entry) { return entry.second; });
  if (files.empty()) files = logs.files;
  return files.empty() ? project(benchmarks, &BenchmarkSource::file) : files;
}

std::vector<Job> sort_into_jobs(const std::filesystem::path& path, const RunFolder& content, bool has_card) {
  const RunFolder folder = without_by_products(content);
  std::vector<Exclusion> excluded = project(folder.rejected, [](const SourceFile* file) {
    return Exclusion{file, file->ingested.rejection.message};
  });
  std::vector<Job> jobs = find_traced_jobs(path, folder, has_card, excluded);
  add_dumps(jobs, find_dump_sets(folder, excluded));
  add_logs(jobs, find_log_sets(folder.logs));
  add_benchmarks(jobs, list_benchmarks(folder.benchmarks));
  if (jobs.empty()) jobs.emplace_back();
  for (Exclusion& exclusion : excluded)
    job_of(*exclusion.file, jobs).excluded.push_back(std::move(exclusion));
  return jobs;
}

}  // namespace lockstep::pipeline
