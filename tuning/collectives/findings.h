#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "probes/tuner/report.h"

// What a job's leaders have found, for people and for programs.
namespace lockstep::tuning::collectives {

struct Finding {
  probes::tuner::CallClass calls;
  probes::tuner::Record record;               // but for its choice
  std::map<std::string, std::string> choice;  // by knob; empty if the default is kept
};

// From the leaders' reports, in order of class. A damaged one is left out with a warning.
std::vector<Finding> read_findings(const std::filesystem::path& folder);

// The text of tuning.json.
std::string to_json(const std::vector<Finding>& findings, int status);
// The lines of a table of the classes that matter most.
std::vector<std::string> to_table(std::vector<Finding> findings);

}  // namespace lockstep::tuning::collectives
