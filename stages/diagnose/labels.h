#pragma once

#include <map>
#include <string>
#include <string_view>

#include "stages/diagnose/symptoms.h"

// What a site knows to have been wrong with its runs. docs/cause-model.md gives the format.
namespace lockstep::diagnose {

// The ranks whose own work was at fault. All others were in order.
using Ailments = std::map<TraceRank, Ailment>;

// By the run's name. Runs that hung are left out, since they have no steps to learn from.
using Labels = std::map<std::string, Ailments>;

// Throws Error, which gives the line and not the file.
Labels parse_labels(std::string_view json_lines);

}  // namespace lockstep::diagnose
