#pragma once

#include <string>

#include "whatif/chakra/messages.h"

namespace lockstep::whatif::chakra {

// As JSON: the metadata, the nodes and their time by type, and how many dependencies lead nowhere.
std::string render_census(const ExecutionTrace& trace);

}  // namespace lockstep::whatif::chakra
