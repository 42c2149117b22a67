#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/warn.h"
#include "core/error.h"
#include "pipeline/sharing/ledger_file.h"

namespace lockstep::cli {

using anonymize::Entry;

void warn_of_open_key(const std::string& key_file) {
  if (anonymize::is_open_to_others(key_file))
    fmt::print(stderr, "Warning: other users can read {}. Run `chmod 600` on it.\n", printable(key_file));
}

Exit run_keygen(const KeygenOptions& options) {
  anonymize::Key::generate(options.file);
  fmt::print("Wrote {}. Keep it: the same key gives the same pseudonyms, and only it can reveal them.\n",
             printable(options.file));
  return Exit::kDone;
}

Exit run_reveal(const RevealOptions& options) {
  std::vector<Entry> entries = pipeline::read_ledger(options.folder, anonymize::Key(options.key_file));
  warn_of_open_key(options.key_file);
  std::erase_if(entries, [](const Entry& entry) {
    return entry.fate != anonymize::Fate::kRenamed || entry.subject == anonymize::Subject::kPlace;
  });
  const auto print = [](const Entry& entry) {
    fmt::print("{}\t{}\n", entry.pseudonym, printable(entry.text));
  };
  if (options.pseudonyms.empty()) std::ranges::for_each(entries, print);

  Exit status = Exit::kDone;
  for (const std::string& asked : options.pseudonyms) {
    // It may be given with what surrounds it, as in a kernel's name.
    const auto fit = [&](const Entry& entry) {
      return contains(asked, entry.pseudonym) ? entry.pseudonym.size() : 0;
    };
    if (const auto best = std::ranges::max_element(entries, {}, fit);
        best != entries.end() && fit(*best) > 0) {
      print(*best);
    } else {
      status = report_failure(Error(fmt::format(
          "{} has no pseudonym '{}'. Give the folder that it comes from.", options.folder, asked)));
    }
  }
  return status;
}

}  // namespace lockstep::cli
