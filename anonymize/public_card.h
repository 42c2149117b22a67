#pragma once

#include "anonymize/redactor.h"
#include "core/card.h"

namespace lockstep::anonymize {

// The keys that Lockstep knows, in their proper places and normal spellings, without people, links, prose and
// paths. It describes the same Workload, but for pseudonyms. Takes a card as it was read, or as it was
// stored.
Card public_card(const Card& card, Redactor& redactor);

}  // namespace lockstep::anonymize
