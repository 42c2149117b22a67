#pragma once

#include <span>
#include <vector>

#include "core/results.h"
#include "stages/diagnose/cause_model.h"
#include "stages/diagnose/labels.h"

// Fits the cause model to labelled runs, and tells how it does on runs that it has not seen.
namespace lockstep::diagnose {

struct LabelledRun {
  const RunResult* run;
  Ailments truth;
};

// Counts of runs. A run is right if exactly the true ranks are named, each with its true ailment.
struct Scorecard {
  int64_t faulty = 0;
  int64_t faulty_right = 0;
  int64_t others = 0;  // in which no rank's own work is at fault
  int64_t false_alarms = 0;
};

CauseModel fit_to_runs(std::span<const LabelledRun> runs);

// Of the findings that the runs already have.
Scorecard score_findings(std::span<const LabelledRun> runs);

// Each run is judged by a model that was fitted without it. Runs are held out whole, since the ranks of one
// run share its noise. There must be two or more.
Scorecard cross_validate(std::span<const LabelledRun> runs);

}  // namespace lockstep::diagnose
