#pragma once

#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "anonymize/key.h"
#include "core/enum_names.h"

namespace lockstep::anonymize {

enum class Subject : uint8_t {
  kRun,
  kFile,
  kHost,
  kJob,
  kUser,
  kCredit,
  kEvent,
  kThread,
  kGroup,
  kLabel,  // of a device, a type or an algorithm
  kCard,
  kScript,
  kMessage,
  kPlace,  // the hash of a folder's path
};
constexpr auto spellings(Subject) {
  return spelled("runs", "files", "hosts", "jobs", "users", "credits", "event names", "threads", "groups",
                 "labels", "card fields", "script lines", "messages", "places");
}

enum class Fate : uint8_t {
  kKept,
  kKeptOnRequest,  // by a policy file
  kRenamed,
  kDropped,
};
constexpr auto spellings(Fate) { return spelled("kept", "kept on request", "renamed", "dropped"); }

struct Entry {
  Subject subject = Subject::kRun;
  Fate fate = Fate::kDropped;
  std::string text;       // as the input had it
  std::string pseudonym;  // if it was renamed

  [[nodiscard]] bool is_kept() const { return fate == Fate::kKept || fate == Fate::kKeptOnRequest; }
  auto operator<=>(const Entry&) const = default;
};

// What became of each distinct string. It is as private as the input, so it is stored only sealed. `reveal`
// reads it backwards, and the scan for leaks takes from it what to look for.
class Ledger {
 public:
  void note(Entry entry);
  [[nodiscard]] const std::set<Entry>& entries() const { return entries_; }
  // Those that were noted since the last call. Entries never move or change.
  [[nodiscard]] std::vector<const Entry*> take_news() { return std::exchange(news_, {}); }

  // A table of how many were kept, renamed and dropped.
  [[nodiscard]] std::string summary() const;

 private:
  std::set<Entry> entries_;
  std::vector<const Entry*> news_;
};

std::string seal_entries(const Key& key, std::span<const Entry* const> entries);
// Nothing if they are damaged, or sealed with another key.
std::optional<std::vector<Entry>> unseal_entries(const Key& key, std::string_view sealed);

}  // namespace lockstep::anonymize
