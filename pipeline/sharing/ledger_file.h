#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "anonymize/ledger.h"

// The sealed ledger of a shared run or a public folder. Both throw Error.
namespace lockstep::pipeline {

constexpr std::string_view kLedgerFile = "pseudonyms.sealed";

std::vector<anonymize::Entry> read_ledger(const std::filesystem::path& folder, const anonymize::Key& key);
// Replaces the old one at once.
void write_ledger(const std::filesystem::path& folder, const anonymize::Key& key,
                  const anonymize::Ledger& ledger);

}  // namespace lockstep::pipeline
