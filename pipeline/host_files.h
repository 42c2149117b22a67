#pragma once

#include <map>
#include <span>
#include <vector>

#include "pipeline/captures.h"

// XLA and Nsight Systems write one file for all the ranks of a host or of a launcher, and seldom state a
// rank.
//
// The files that one profiler process wrote, one after another, are a *series*. A job is the series that ran
// side by side. Its ranks are those that are stated, and then the free ones in order of file and device.
namespace lockstep::pipeline {

using RankCaptures = std::map<TraceRank, std::vector<Capture>>;  // each rank's in order of time

// The jobs of these traces, which one profiler wrote, in order of path and part. Copies count once, and an
// operation timeline is a job of its own. A card says that XLA's files, which have no dates, are of one job.
std::vector<RankCaptures> number_host_files(std::span<const SourceFile* const> traces, bool has_card,
                                            std::vector<Exclusion>& excluded);

// From the trace's header or, for XLA, from its file's name.
std::string host_of_part(const SourceFile& trace);

}  // namespace lockstep::pipeline
