#include "pipeline/profilers.h"

#include <set>
#include <utility>

#include "core/algorithms.h"
#include "pipeline/file_names.h"
#include "pipeline/run_names.h"
#include "stages/parse/unconverted.h"

namespace lockstep::pipeline {
namespace {

bool is_by_product(const SourceFile* file) { return named_like_by_product(file->path()); }

// An export is named like its raw file unless its maker chose a name; then it is enough that there are as
// many.
void remove_converted(RunFolder& folder, Profiler profiler) {
  const auto is_raw = [&](const SourceFile* file) {
    return parse::awaited_converter(file->ingested.rejection) == profiler;
  };
  std::set<std::string> exports;
  for (const SourceFile* trace : folder.traces) {
    if (trace->ingested.header->profiler == profiler) exports.insert(stem_of(trace->path()));
  }
  std::set<std::string> spare = exports;
  std::erase_if(folder.rejected, [&](const SourceFile* file) {
    if (!is_raw(file)) return false;
    spare.erase(stem_of(file->path()));
    return exports.contains(stem_of(file->path()));
  });
  if (std::ranges::count_if(folder.rejected, is_raw) <= std::ssize(spare))
    std::erase_if(folder.rejected, is_raw);
}

void remove_unpacked(RunFolder& folder) {
  std::set<std::string> stems;
  for (const SourceFile* trace : folder.traces) stems.insert(stem_of(trace->path()));
  std::erase_if(folder.rejected, [&](const SourceFile* file) {
    const std::filesystem::path unpacked = without_packing(file->path());
    return unpacked != file->path() && stems.contains(stem_of(unpacked));
  });
}

bool any_capture(const Job& job, auto holds) {
  return std::ranges::any_of(job.ranks,
                             [&](const auto& entry) { return std::ranges::any_of(entry.second, holds); });
}

// The lowest comes first. A capture with no whole trace of kernels or collectives has little to offer.
auto preference_of(const Job& job) {
  const bool is_poor = !any_capture(job, [](const Capture& capture) {
    const TraceHeader& header = capture.header();
    return (header.device_events > 0 || header.calls > 0) && !header.cut_short;
  });
  return std::tuple(is_poor, job.header().profiler, -std::ssize(job.ranks));
}

bool may_be_same_job(const Job& job, const Job& other) {
  const TraceHeader& one = job.header();
  const TraceHeader& two = other.header();
  const auto exceeds = [](const Job& traced, int32_t world_size) {
    return world_size > 0 && std::ssize(traced.ranks) > world_size;
  };
  return (one.device.empty() || two.device.empty() || one.device == two.device) &&
         !exceeds(job, two.world_size) && !exceeds(other, one.world_size);
}

bool ran_together(const Job& job, const Job& other) {
  const Interval span = job.ranks.begin()->second.front().span().widened(kClockSlack);
  return any_capture(other, [&](const Capture& capture) { return capture.span().overlaps(span); });
}

bool named_alike(const Job& job, const Job& other) { return common_stem(job) == common_stem(other); }

// Joins each job to the one of an earlier profiler that it `fits`, if that is the only one.
void join_where(std::vector<Job>& jobs, auto fits) {
  for (size_t i = jobs.size(); i-- > 0;) {
    const auto leads = [&](const Job& job) {
      return job.header().profiler < jobs[i].header().profiler && fits(job, jobs[i]);
    };
    if (std::ranges::count_if(jobs, leads) != 1) continue;
    Job& leader = *std::ranges::find_if(jobs, leads);
    append(leader.other_captures, std::exchange(jobs[i].other_captures, {}));
    leader.other_captures.push_back(std::move(jobs[i]));
    jobs.erase(jobs.begin() + static_cast<ptrdiff_t>(i));
  }
}

void put_preferred_first(Job& job) {
  std::vector<Job> captures = std::exchange(job.other_captures, {});
  captures.insert(captures.begin(), std::move(job));
  std::ranges::stable_sort(captures, {}, preference_of);
  job = std::move(captures.front());
  captures.erase(captures.begin());
  for (Job& other : captures) append(job.excluded, std::exchange(other.excluded, {}));
  job.other_captures = std::move(captures);
}

}  // namespace

RunFolder without_by_products(RunFolder folder) {
  if (!std::ranges::all_of(folder.traces, is_by_product)) {
    std::erase_if(folder.traces, is_by_product);
    std::erase_if(folder.rejected, is_by_product);
  }
  for (const Profiler profiler : {Profiler::kXla, Profiler::kNsight}) remove_converted(folder, profiler);
  remove_unpacked(folder);
  return folder;
}

void join_profilers(std::vector<Job>& jobs, bool has_card) {
  join_where(jobs, [](const Job& job, const Job& other) {
    return may_be_same_job(job, other) && (ran_together(job, other) || named_alike(job, other));
  });
  if (has_card) {
    join_where(jobs, [](const Job& /*job*/, const Job& /*other*/) { return true; });
  } else if (jobs.size() == 2) {
    join_where(jobs, may_be_same_job);
  }
  for (Job& job : jobs) put_preferred_first(job);
}

}  // namespace lockstep::pipeline
