#include "pipeline/load_rank.h"

#include "core/algorithms.h"
#include "pipeline/replicas.h"
#include "stages/timeline/timeline.h"

namespace lockstep::pipeline {

std::vector<Trace> load_rank(const RankSource& source, const Roster& roster, const ShardReader& read) {
  return project(source.captures, [&](const CaptureSource& capture) {
    Trace trace = read(capture.source, timeline::tables_needed(capture.on_device));
    trace.header.span = trace.header.span.shifted(capture.shift);
    for (const Table table : kTables) {
      for (Event& event : trace.events[table]) event.start += capture.shift;
    }
    place_in_run(trace, source.rank, roster);
    return trace;
  });
}

std::vector<Trace> load_rank(const RankSource& source, const Roster& roster, const ShardCache& cache) {
  return load_rank(source, roster, std::bind_front(&ShardCache::load, &cache));
}

}  // namespace lockstep::pipeline
