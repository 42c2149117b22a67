#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/card.h"

namespace lockstep::anonymize {

// What a policy file changes about policy `public`; see docs/sharing.md. Dropping wins over keeping.
struct Rules {
  // Shell patterns.
  struct Selection {
    std::vector<std::string> names;  // of events
    std::vector<std::string> card;   // its keys or sections, with or without those above them

    [[nodiscard]] bool has_name(const std::string& name) const;
    [[nodiscard]] bool has_card_key(const std::string& key) const;
  };

  Selection keep, drop;
  bool keeps_hosts = false;
  bool keeps_run_names = false;
  bool keeps_credit = false;      // the card's contributor and contact
  std::vector<CardField> credit;  // in place of those

  // The same for rules that do the same.
  [[nodiscard]] std::string canonical() const;
};

// The defaults if `file` is empty text. Throws Error, naming the file and line.
Rules read_rules(const std::filesystem::path& file);

}  // namespace lockstep::anonymize
