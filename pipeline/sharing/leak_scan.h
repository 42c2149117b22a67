#pragma once

#include <filesystem>
#include <string>

#include "anonymize/leak_scanner.h"
#include "pipeline/plan.h"

namespace lockstep::pipeline {

// Something that should have been hidden is in the output. Exit status 1.
class Leak : public Error {
 public:
  using Error::Error;
};

// The last look at what is about to be published. Everything throws Leak.
class LeakScan {
 public:
  // Starts with the strings that the `ledger` says were kept, which are all that shards hold but pseudonyms.
  explicit LeakScan(const anonymize::Ledger& ledger);

  // These two change nothing.
  void scan(RunResult& run) const;
  void scan(Manifest& manifest) const;
  // The names of all files below it, and the text of those that are neither HDF5 nor sealed, unpacked.
  void scan_folder(const std::filesystem::path& folder, int threads = 1) const;

  // What was kept, renamed and dropped, and what was looked for.
  [[nodiscard]] std::string report() const;

 private:
  void scan_text(std::string_view text, std::string_view where) const;
  void scan_file(const std::filesystem::path& file, const std::string& name) const;

  const anonymize::Ledger& ledger_;
  anonymize::LeakScanner scanner_;
};

}  // namespace lockstep::pipeline
