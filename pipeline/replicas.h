#pragma once

#include <span>

#include "core/roster.h"
#include "pipeline/captures.h"

// Serving replicas are jobs of their own that each count their ranks from 0. Together they are one run, in
// which a rank is its replica's number times the size of a replica, plus the rank that it calls itself.
namespace lockstep::pipeline {

// Renumbers the captures that are of replicas: most of their ranks are claimed by several processes that ran
// side by side. A single rank that is claimed twice is a mistake, and is left as it is.
void number_replicas(std::span<Capture> captures);

// Makes the groups in a trace of `rank` list ranks of the run.
void place_in_run(Trace& trace, TraceRank rank, const Roster& roster);

}  // namespace lockstep::pipeline
