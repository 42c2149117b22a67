#pragma once

#include <span>
#include <vector>

#include "core/exchange.h"
#include "whatif/program.h"

namespace lockstep::whatif {

// Collective. Each process passes the programs of its ranks. The root gets those of the steps that most ranks
// have, by step and rank; of more than `most` steps, those whose length is nearest the median.
std::vector<std::vector<Program>> gather_steps(Exchange& exchange, std::vector<Program> programs,
                                               size_t most);
// The same, where the programs are needed again. No step is typical if they make different calls, as when
// gradients are accumulated; then it gives all.
std::vector<std::vector<Program>> gather_copies_of_steps(Exchange& exchange,
                                                         std::span<const Program> programs, size_t most);

}  // namespace lockstep::whatif
