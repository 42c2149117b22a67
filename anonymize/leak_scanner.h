#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "anonymize/ledger.h"

namespace lockstep::anonymize {

// The second line of defence. It looks in what is about to be published for the strings that the ledger says
// were hidden, as whole words in any case, and for the usual shapes of secrets. Any thread may use it.
//
// A folder may be called "healthy" and a user "max", so a string that this program itself contains is no
// leak: it would be there whatever the input.
class LeakScanner {
 public:
  explicit LeakScanner(const Ledger& ledger);

  [[nodiscard]] size_t strings() const { return needles_.size(); }
  // What the first leak is, in words that repeat no secret.
  [[nodiscard]] std::optional<std::string> find(std::string_view text) const;

 private:
  struct Needle {
    std::string text;  // in lower case, from its first letter or digit to its last
    Subject subject;
  };

  void add(const Entry& entry);
  [[nodiscard]] bool is_harmless(std::string_view found, bool names_someone) const;

  std::unordered_multimap<uint64_t, Needle> needles_;  // by a hash of their first two words
  std::bitset<size_t{1} << 16> first_words_;           // by their hashes; it spares most words a lookup
  // In lower case, what is published on purpose: that which may name anyone, and all else that a policy file
  // keeps.
  std::string open_, requested_;
};

}  // namespace lockstep::anonymize
