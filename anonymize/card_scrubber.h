#pragma once

#include "anonymize/scrubber.h"
#include "core/card.h"

namespace lockstep::anonymize {

// Removes the fields that name a person or a secret, and every environment variable that is not a setting of
// the communication library; and then the same from the text of the other fields.
void scrub_card(Card& card);

// One that knows the people whom the card names.
Scrubber scrubber_for(const Card& card);

// `variable` is in lower case.
bool is_communication_setting(std::string_view variable);

}  // namespace lockstep::anonymize
