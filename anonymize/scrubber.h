#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "core/trace.h"

namespace lockstep::anonymize {

// Removes people from free text: e-mail addresses, logins and queries in URLs, the directories of absolute
// paths, and the user names that it has been told or has found in home directories.
//
// Every site lays out its homes differently (/global/homes/a/alice, /lustre/users/alice), so no directory is
// trusted: an absolute path keeps only its last component.
class Scrubber {
 public:
  void add_user(std::string_view name);
  // Each word of a full name, as in "Ada Byron (ada@example.org)".
  void add_person(std::string_view names);
  // Notes the user names in any home directories and addresses that `text` mentions.
  void learn_from(std::string_view text);

  // In lower case.
  [[nodiscard]] const std::set<std::string, std::less<>>& users() const { return users_; }

  [[nodiscard]] std::string scrub(std::string_view text) const;
  // For kernel names, in which a word that equals a user's name is a coincidence.
  [[nodiscard]] static std::string scrub_paths_and_addresses(std::string_view text);

 private:
  std::set<std::string, std::less<>> users_;
};

// One that knows the users whom a trace's header names.
Scrubber scrubber_for(std::span<const PrivateText> clues);

}  // namespace lockstep::anonymize
