#pragma once

#include "cli/commands.h"

namespace lockstep::cli {

// Reads the arguments, and runs the command that they choose. Throws what that throws.
Exit run_command_line(int argc, char** argv);

}  // namespace lockstep::cli
