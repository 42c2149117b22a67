#include "tuning/search/policies/candidates.h"

#include <fmt/format.h>

#include <ranges>

#include "core/algorithms.h"
#include "core/hash.h"

namespace lockstep::search {
namespace {

constexpr size_t kLargestSample = 20'000;
constexpr size_t kMostWaysToMove = 4;

std::vector<size_t> keys_read_by(const Constraint& constraint, const Space& space) {
  if (!constraint.reads.empty()) return constraint.reads;
  std::vector<size_t> all(space.parameters.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::vector<std::vector<size_t>> tied_keys(const Space& space) {
  DisjointSets sets(space.parameters.size());
  for (const Constraint& constraint : space.constraints) {
    const std::vector<size_t> keys = keys_read_by(constraint, space);
    for (const size_t key : keys) sets.join(key, keys.front());
  }
  std::vector<std::vector<size_t>> blocks(space.parameters.size());
  for (size_t key = 0; key < blocks.size(); ++key) blocks[sets.find(key)].push_back(key);
  std::erase_if(blocks, [](const auto& keys) { return keys.empty(); });
  return blocks;
}

}  // namespace

std::vector<uint32_t> ordered_choices(const Parameter& parameter) {
  std::vector<uint32_t> order(parameter.choices.size());
  std::iota(order.begin(), order.end(), 0);
  if (!order.empty() && !std::holds_alternative<std::string>(parameter.choices.front()))
    std::ranges::sort(order,
                      [&](uint32_t a, uint32_t b) { return parameter.choices[a] < parameter.choices[b]; });
  return order;
}

// Sets a block's keys one by one, and checks each constraint as soon as its last key is set.
class Candidates::Lister {
 public:
  Lister(const Space& space, std::vector<size_t> keys)
      : space_(space), block_{.keys = std::move(keys)}, config_(space.parameters.size()) {
    for (const size_t key : block_.keys) {
      Level& level =
          levels_.emplace_back(Level{.key = key, .choices = ordered_choices(space.parameters[key])});
      for (const Constraint& constraint : space.constraints) {
        if (keys_read_by(constraint, space).back() == key) level.due.push_back(&constraint);
      }
    }
  }

  Block list(uint64_t seed) && {
    if (!list_from(0)) sample(seed);
    return std::move(block_);
  }

 private:
  struct Level {
    size_t key = 0;
    std::vector<uint32_t> choices;
    std::vector<const Constraint*> due;
  };

  bool set(const Level& level, uint32_t choice) {
    ++checks_;
    config_[level.key] = choice;
    return std::ranges::all_of(level.due, [this](const Constraint* one) { return one->holds(config_); });
  }

  [[nodiscard]] Config setting() const {
    return project(block_.keys, [this](size_t key) { return config_[key]; });
  }

  // False if it ran out of checks.
  bool list_from(size_t depth) {
    if (depth == levels_.size()) {
      append(block_.settings, setting());
      return true;
    }
    return std::ranges::all_of(levels_[depth].choices, [&](uint32_t choice) {
      return checks_ < kMostChecks && (!set(levels_[depth], choice) || list_from(depth + 1));
    });
  }

  // Takes the first valid choice from a random place on, which meets an equation far more often than chance.
  bool set_at_random(const Level& level, uint64_t seed) {
    const size_t size = level.choices.size();
    const size_t start = hash_combine(seed, checks_) % size;
    for (size_t i = 0; i < size; ++i) {
      if (set(level, level.choices[(start + i) % size])) return true;
    }
    return false;
  }

  void sample(uint64_t seed) {
    std::set<Config> found;
    for (checks_ = 0; checks_ < kMostChecks && found.size() < kLargestSample;) {
      if (std::ranges::all_of(levels_, [&](const Level& level) { return set_at_random(level, seed); }))
        found.insert(setting());
    }
    // What the listing found lies in one corner, so it only fills up a thin sample.
    for (size_t i = 0; i < block_.size() && found.size() < kLargestSample; ++i)
      found.emplace(block_.setting(i).begin(), block_.setting(i).end());
    if (found.empty()) {
      const auto names = project(block_.keys, [this](size_t key) { return space_.parameters[key].key; });
      throw Error(
          fmt::format("no setting of {} met the constraints in {} checks, and there are too many to check "
                      "all. Give these keys fewer choices.",
                      fmt::join(names, ", "), 2 * kMostChecks));
    }
    block_.is_sample = true;
    block_.settings = {};
    for (const Config& one : found) append(block_.settings, one);
  }

  const Space& space_;
  Block block_;
  std::vector<Level> levels_;
  Config config_;
  int64_t checks_ = 0;
};

void Candidates::Block::apply(size_t i, Config& config) const {
  for (size_t place = 0; place < keys.size(); ++place) config[keys[place]] = setting(i)[place];
}

Candidates::Candidates(const Situation& situation)
    : taken_(situation.running.begin(), situation.running.end()),
      seed_(hash_combine(situation.seed, situation.tried.size() + situation.running.size())) {
  for (const Observation& observation : situation.tried) taken_.insert(observation.config);
  for (const Parameter& parameter : situation.space.parameters) {
    const std::vector<uint32_t> order = ordered_choices(parameter);
    std::vector<uint32_t>& ranks = ranks_.emplace_back(order.size());
    for (uint32_t rank = 0; rank < order.size(); ++rank) ranks[order[rank]] = rank;
  }
  for (std::vector<size_t>& keys : tied_keys(situation.space))
    blocks_.push_back(Lister(situation.space, std::move(keys)).list(situation.seed));
}

std::vector<Config> Candidates::list_open(size_t count) const {
  std::vector<Config> open;
  if (std::ranges::any_of(blocks_, [](const Block& block) { return block.size() == 0; })) return open;
  Config config(ranks_.size());
  for (size_t number = 0; open.size() < count; ++number) {
    size_t rest = number;
    for (const Block& block : std::views::reverse(blocks_)) {
      block.apply(rest % block.size(), config);
      rest /= block.size();
    }
    if (rest > 0) break;
    if (!taken_.contains(config)) open.push_back(config);
  }
  return open;
}

std::optional<Config> Candidates::first_open() const {
  if (const std::vector<Config> open = list_open(1); !open.empty()) return open.front();
  if (std::ranges::any_of(blocks_, &Block::is_sample))
    throw Error(fmt::format(
        "every valid configuration that {} checks could find has been tried, and there are too many to check "
        "all. Give the constrained keys fewer choices.",
        2 * kMostChecks));
  return std::nullopt;
}

std::vector<Config> Candidates::draw(size_t count) const {
  // With more open ones than this, most draws are new.
  const size_t plenty = 2 * (count + taken_.size());
  std::vector<Config> drawn = list_open(plenty);
  if (drawn.size() < plenty) {
    for (size_t i = 0; i < drawn.size(); ++i) std::swap(drawn[i], drawn[hash_combine(seed_, i) % (i + 1)]);
    drawn.resize(std::min(count, drawn.size()));
    return drawn;
  }
  drawn.clear();
  std::set<Config> seen = taken_;
  Config config(ranks_.size());
  for (uint64_t throws = 0; drawn.size() < count;) {
    for (const Block& block : blocks_) block.apply(hash_combine(seed_, throws++) % block.size(), config);
    if (seen.insert(config).second) drawn.push_back(config);
  }
  return drawn;
}

// How many keys differ, and by how many choices in all.
std::pair<int, int64_t> Candidates::distance(const Block& block, size_t setting, const Config& from) const {
  std::pair<int, int64_t> distance;
  for (size_t place = 0; place < block.keys.size(); ++place) {
    const size_t key = block.keys[place];
    const int64_t gap =
        std::abs(int64_t{ranks_[key][block.setting(setting)[place]]} - ranks_[key][from[key]]);
    distance.first += gap > 0 ? 1 : 0;
    distance.second += gap;
  }
  return distance;
}

std::vector<Config> Candidates::moves(const Config& from, size_t key) const {
  const Block& block = *std::ranges::find_if(
      blocks_, [key](const Block& one) { return std::ranges::binary_search(one.keys, key); });
  const auto place = static_cast<size_t>(std::ranges::find(block.keys, key) - block.keys.begin());

  // For each rank that the key can take, the nearest settings.
  using Way = std::pair<std::pair<int, int64_t>, size_t>;
  std::map<uint32_t, std::vector<Way>> ways{{ranks_[key][from[key]], {}}};
  for (size_t i = 0; i < block.size(); ++i) {
    const uint32_t choice = block.setting(i)[place];
    if (choice == from[key]) continue;
    std::vector<Way>& nearest = ways[ranks_[key][choice]];
    const Way way{distance(block, i, from), i};
    nearest.insert(std::ranges::upper_bound(nearest, way), way);
    if (nearest.size() > kMostWaysToMove) nearest.pop_back();
  }

  const auto line = project(ways, [](const auto& entry) { return &entry.second; });
  const ptrdiff_t here = std::distance(ways.begin(), ways.find(ranks_[key][from[key]]));
  std::vector<Config> moves;
  for (ptrdiff_t stride = 1; stride < std::ssize(line); stride *= 2) {
    for (const ptrdiff_t there : {here + stride, here - stride}) {
      if (there < 0 || there >= std::ssize(line)) continue;
      const int fewest_changes = line[there]->front().first.first;
      for (const auto& [gap, setting] : *line[there]) {
        Config moved = from;
        block.apply(setting, moved);
        if (gap.first == fewest_changes && !taken_.contains(moved)) moves.push_back(std::move(moved));
      }
    }
  }
  return moves;
}

}  // namespace lockstep::search
