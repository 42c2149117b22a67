#include "pipeline/sharing/conceal_plan.h"

#include "anonymize/public_card.h"
#include "core/algorithms.h"
#include "core/digests.h"
#include "core/threads.h"
#include "pipeline/file_names.h"

namespace lockstep::pipeline {
namespace {

using anonymize::Redactor;
using anonymize::Subject;

void conceal_hosts(Roster& roster, Redactor& redactor) {
  for (auto& [rank, host] : roster.hosts) host = redactor.host(host);
}

// One profiler's part of a manifest.
void conceal_traces(Manifest& capture, Redactor& redactor, const OriginOf& origin_of) {
  RunResult& run = capture.run;
  const Nanos captured_at = redactor.time(run.captured_at);
  for (RankSource& rank : capture.ranks) {
    for (CaptureSource& window : rank.captures)
      window.shift = redactor.time(run.captured_at + window.shift + origin_of(window.source)) - captured_at;
  }
  run.captured_at = captured_at;
  run.device = redactor.device(run.device);
  run.job_id = redactor.job(run.job_id);
  capture.last_seen = redactor.time(capture.last_seen);
  conceal_hosts(capture.roster, redactor);
}

void conceal_records(RecordSources& records, Redactor& redactor) {
  conceal_hosts(records.roster, redactor);
  conceal_hosts(records.logged.roster, redactor);
  for (auto& [rank, record] : records.logged.records) record = redactor.record(record);
  if (!records.listed_hosts) return;
  for (std::string& host : *records.listed_hosts) host = redactor.host(host);
}

struct Window {
  const Manifest* capture;
  TraceRank rank;
  size_t position;
  ShardSource* source;
};

std::vector<Window> windows_of(Manifest& manifest) {
  std::vector<Window> windows;
  const auto add = [&windows](Manifest& capture) {
    for (RankSource& rank : capture.ranks) {
      for (size_t i = 0; i < rank.captures.size(); ++i)
        windows.push_back({&capture, rank.rank, i, &rank.captures[i].source});
    }
  };
  add(manifest);
  std::ranges::for_each(manifest.other_captures, add);
  return windows;
}

}  // namespace

void conceal_content(Manifest& manifest, Redactor& redactor, const OriginOf& origin_of) {
  conceal_traces(manifest, redactor, origin_of);
  for (Manifest& other : manifest.other_captures) conceal_traces(other, redactor, origin_of);
  conceal_records(manifest.records, redactor);
  for (LoggedTraffic& traffic : manifest.logged_traffic) traffic.group = redactor.group(traffic.group);

  RunResult& run = manifest.run;
  run.card = anonymize::public_card(run.card, redactor);
  // Diagnosis has added that one to a stored run, and will again.
  std::erase_if(run.problems, [&](const Problem& problem) {
    return manifest.records.listed_hosts && problem.file == kHostsFile;
  });
  for (Problem& problem : run.problems) problem.message = redactor.message(problem.message);
  for (Artifact& artifact : run.artifacts) {
    artifact.digest = artifact.kind == ArtifactKind::kTraces
                          ? combine_digests(project(run.inputs, &InputRow::digest))
                          : redactor.digest(artifact.digest);
  }
}

void change_names(RunResult& run, const std::function<std::string(Subject, const std::string&)>& change) {
  const auto change_file = [&change](std::string& file) {
    if (file != kHostsFile) file = change(Subject::kFile, file);
  };
  run.name = change(Subject::kRun, run.name);
  for (InputRow& input : run.inputs) change_file(input.file);
  for (Artifact& artifact : run.artifacts) change_file(artifact.file);
  for (Problem& problem : run.problems) change_file(problem.file);
  sort_unique(run.problems);
}

void conceal_names(RunResult& run, Redactor& redactor) {
  change_names(run, [&redactor](Subject subject, const std::string& name) {
    return subject == Subject::kRun ? redactor.run(name) : redactor.file(name);
  });
}

void conceal_run(Manifest& manifest, const ShardCache& cache, Concealer& concealer, int threads,
                 const PublicSinks& sinks) {
  const std::vector<Window> windows = windows_of(manifest);
  std::vector<Nanos> origins(windows.size());
  parallel_for(windows.size(), threads, [&](size_t i) {
    const auto& [capture, rank, position, source] = windows[i];
    Trace trace = cache.load(*source, {Table::kDevice, Table::kLaunches, Table::kMarks, Table::kHost});
    origins[i] = trace.header.span.begin;
    // The plan may have found these in the file's name.
    trace.header.host = capture->roster.host_of(rank);
    if (trace.header.rank == kNoRank) trace.header.rank = rank;
    *source = {sinks.trace(*source, *capture, rank, position, concealer.conceal(std::move(trace)))};
  });
  std::vector<DumpSource>& dumps = manifest.records.dumps;
  parallel_for(dumps.size(), threads, [&](size_t i) {
    dumps[i].source = {sinks.dump(dumps[i], concealer.conceal(cache.load_dump(dumps[i].source)))};
  });

  std::map<std::string, Nanos> origin_by_name;
  for (size_t i = 0; i < windows.size(); ++i) origin_by_name[windows[i].source->shard] = origins[i];
  for (InputRow& input : manifest.run.inputs) input.digest = concealer.digest(input.digest);
  conceal_content(manifest, concealer.redactor(),
                  [&](const ShardSource& source) { return origin_by_name.at(source.shard); });
  conceal_names(manifest.run, concealer.redactor());
}

dashboards::Repairs conceal_repairs(const dashboards::Repairs& repairs, Redactor& redactor) {
  dashboards::Repairs concealed;
  for (const auto& [host, time] : repairs) concealed[redactor.host(host)] = redactor.time(time);
  return concealed;
}

}  // namespace lockstep::pipeline
