#pragma once

#include <functional>

#include "anonymize/redactor.h"
#include "dashboards/showing.h"
#include "pipeline/plan.h"
#include "pipeline/sharing/concealer.h"

// Policy `public` for all of a run that is in no shard.
namespace lockstep::pipeline {

// The time from which the public shard of a trace counts its events; see Redactor::trace().
using OriginOf = std::function<Nanos(const ShardSource&)>;

// All but what finds the run again on disk: its names, its location and its inputs' digests.
void conceal_content(Manifest& manifest, anonymize::Redactor& redactor, const OriginOf& origin_of);

// Those of the run and of its files.
void conceal_names(RunResult& run, anonymize::Redactor& redactor);
// The same places.
void change_names(RunResult& run,
                  const std::function<std::string(anonymize::Subject, const std::string&)>& change);

// Takes a trace or dump that has been concealed, on any thread. Returns the name that it has stored it under.
struct PublicSinks {
  std::function<std::string(const ShardSource&, const Manifest& capture, TraceRank, size_t window, Trace)>
      trace;
  std::function<std::string(const DumpSource&, const RankRecord&)> dump;
};

// All of a run whose shards are internal, but its location.
void conceal_run(Manifest& manifest, const ShardCache& cache, Concealer& concealer, int threads,
                 const PublicSinks& sinks);

dashboards::Repairs conceal_repairs(const dashboards::Repairs& repairs, anonymize::Redactor& redactor);

}  // namespace lockstep::pipeline
