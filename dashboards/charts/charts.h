#pragma once

#include "dashboards/json.h"

// The data of a run page's charts, each of bounded size. site/types.d.ts describes their layout. Each is null
// if the run has nothing to draw.
namespace lockstep::dashboards {

// A cell that stands for several ranks or steps holds their worst, so that one straggler still shows.
Json heat_map_of(const RunResult& run);

Json bandwidth_curves_of(const RunResult& run);
Json rank_matrix_of(const RunResult& run);
Json host_matrix_of(const RunResult& run);
Json bursts_of(const RunResult& run);

// Never null. Each knob's points include the unchanged replay, at a factor of 1.
Json replay_of(const RunResult& run);

}  // namespace lockstep::dashboards
