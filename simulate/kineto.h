#pragma once

#include <string>

#include "simulate/engine.h"
#include "simulate/output.h"

namespace lockstep::simulate {

// One rank's part of a capture.
struct Subject {
  const Layout& layout;
  const Capture& capture;
  Nanos capture_start;  // since the job's start
  Rank rank;
  const RankRun& run;
};

// Writes what PyTorch's profiler would have recorded, with the job's defects of recording.
void write_trace(const Subject& subject, OutputFile& file);

std::string trace_file_name(const Layout& layout, Rank rank);
std::string host_name(Host host);

}  // namespace lockstep::simulate
