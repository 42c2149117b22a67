#pragma once

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

namespace lockstep {

// Cuts a sorted range wherever `key` changes, like C++23's chunk_by.
template <class Range, class Key>
auto chunks_by(Range& items, Key key) {
  std::span all(items);
  std::vector<decltype(all)> chunks;
  size_t begin = 0;
  for (size_t i = 1; i <= all.size(); ++i) {
    if (i < all.size() && std::invoke(key, all[i]) == std::invoke(key, all[begin])) continue;
    chunks.push_back(all.subspan(begin, i - begin));
    begin = i;
  }
  return chunks;
}

// `key` of each item.
template <class Range, class Key>
auto project(const Range& items, Key key) {
  std::vector<std::decay_t<std::invoke_result_t<Key, decltype(*items.begin())>>> keys;
  keys.reserve(items.size());
  for (const auto& item : items) keys.push_back(std::invoke(key, item));
  return keys;
}

template <class T>
void append(std::vector<T>& to, std::vector<T> items) {
  std::ranges::move(items, std::back_inserter(to));
}

template <class T>
void sort_unique(std::vector<T>& items) {
  std::ranges::sort(items);
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

// The most frequent of one or more values; the largest such on a tie.
template <class T>
T most_common(std::vector<T> values) {
  std::ranges::sort(values);
  std::span<T> best;
  for (const std::span<T> equal : chunks_by(values, std::identity())) {
    if (equal.size() >= best.size()) best = equal;
  }
  return best.front();
}

// Union-find over 0..size-1. A set is named by its lowest element.
class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) { std::iota(parents_.begin(), parents_.end(), 0); }

  size_t find(size_t element) {
    while (parents_[element] != element) element = parents_[element] = parents_[parents_[element]];
    return element;
  }

  void join(size_t a, size_t b) {
    a = find(a);
    b = find(b);
    parents_[std::max(a, b)] = std::min(a, b);
  }

 private:
  std::vector<size_t> parents_;
};

}  // namespace lockstep
