#include "pipeline/sharing/ledger_file.h"

#include <fmt/core.h>

#include "core/algorithms.h"
#include "core/error.h"
#include "core/formats.h"
#include "core/replace_file.h"
#include "storage/whole_file.h"

namespace lockstep::pipeline {

namespace fs = std::filesystem;

std::vector<anonymize::Entry> read_ledger(const fs::path& folder, const anonymize::Key& key) {
  const fs::path file = folder / kLedgerFile;
  std::error_code ignored;
  if (!fs::exists(file, ignored)) {
    throw Error(fmt::format(
        "{} is missing. Give a folder that was written under policy public, with all of its files.",
        file.string()));
  }
  const std::string sealed = storage::read_file_if_any(file);
  formats::kSealed.refuse_newer(sealed, file);
  std::optional<std::vector<anonymize::Entry>> entries = anonymize::unseal_entries(key, sealed);
  if (entries) return std::move(*entries);
  throw Error(fmt::format(
      "{} was sealed with another key, or is damaged. Give the --key-file that it was written with.",
      file.string()));
}

void write_ledger(const fs::path& folder, const anonymize::Key& key, const anonymize::Ledger& ledger) {
  const auto entries = project(ledger.entries(), [](const anonymize::Entry& entry) { return &entry; });
  replace_file(folder / kLedgerFile, anonymize::seal_entries(key, entries));
}

}  // namespace lockstep::pipeline
