#pragma once

#include <set>

#include "tuning/search/policy.h"

namespace lockstep::search {

// The places of a parameter's choices: numbers and booleans by value, and text as the file has it.
std::vector<uint32_t> ordered_choices(const Parameter& parameter);

// The configurations that the constraints allow. One is open if it is neither tried nor running.
//
// Keys that constraints tie together form a block, whose valid settings are listed. The space is the product
// of its blocks and is never listed, so its size does not matter. A block that takes more than kMostChecks to
// list is sampled instead.
class Candidates {
 public:
  static constexpr int64_t kMostChecks = 1'000'000;

  // Throws Error if sampling finds no valid setting of a block.
  explicit Candidates(const Situation& situation);

  // In the grid's order, in which the last block turns fastest. Throws Error if a sample has run out.
  [[nodiscard]] std::optional<Config> first_open() const;

  // Open ones, at random: `count` of them, or all if there are no more.
  [[nodiscard]] std::vector<Config> draw(size_t count) const;

  // The open ones in which `key` lies 1, 2, 4... choices from where it is in `from`, nearest first. Other
  // keys change only as far as the constraints demand.
  [[nodiscard]] std::vector<Config> moves(const Config& from, size_t key) const;

 private:
  struct Block {
    std::vector<size_t> keys;
    std::vector<uint32_t> settings;  // one after the other, each with a choice for every key
    bool is_sample = false;

    [[nodiscard]] size_t size() const { return settings.size() / keys.size(); }
    [[nodiscard]] std::span<const uint32_t> setting(size_t i) const {
      return std::span(settings).subspan(i * keys.size(), keys.size());
    }
    void apply(size_t i, Config& config) const;
  };
  class Lister;

  [[nodiscard]] std::vector<Config> list_open(size_t count) const;
  [[nodiscard]] std::pair<int, int64_t> distance(const Block& block, size_t setting,
                                                 const Config& from) const;

  std::vector<std::vector<uint32_t>> ranks_;  // for each key, the inverse of ordered_choices
  std::vector<Block> blocks_;
  std::set<Config> taken_;
  uint64_t seed_;  // differs from one proposal to the next
};

}  // namespace lockstep::search
