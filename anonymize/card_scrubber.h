#pragma once

#include "core/card.h"

namespace lockstep::anonymize {

// Removes the fields that name a person or a secret, and every environment variable that is not a setting of
// the communication library; and then the same from the text of the other fields.
void scrub_card(Card& card);

}  // namespace lockstep::anonymize
