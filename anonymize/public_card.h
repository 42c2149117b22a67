#pragma once

#include <string>
#include <string_view>

#include "anonymize/redactor.h"
#include "core/card.h"

// What a submitter writes by hand, under policy `public`.
namespace lockstep::anonymize {

// The keys that Lockstep knows, in their proper places and normal spellings, without people, links, prose and
// paths. It describes the same Workload, but for pseudonyms. Takes a card as it was read, or as it was
// stored.
Card public_card(const Card& card, Redactor& redactor);

// A script is free text, so only its communication settings and its options with numbers are taken from it.
std::string public_script(std::string_view script, Redactor& redactor);

}  // namespace lockstep::anonymize
