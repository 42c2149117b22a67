#pragma once

#include <filesystem>

// What comes with the program: beside it as in a build, or beside its folder as in an installation. Each
// throws Error if its folder is in neither place. Analysing traces needs neither.
namespace lockstep {

// lib/lockstep: the probes, the tuners and the gRPC module.
std::filesystem::path library_folder();
// share/lockstep: Slurm's scripts, dashboards, the card's schema, examples and the manual.
std::filesystem::path data_folder();

}  // namespace lockstep
