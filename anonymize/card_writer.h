#pragma once

#include <string>

#include "core/card.h"

namespace lockstep::anonymize {

// YAML that reads as the same fields.
std::string render_card(const Card& card);

}  // namespace lockstep::anonymize
