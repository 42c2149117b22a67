#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <type_traits>

namespace lockstep::probes::mpi {

// A map from MPI's handles that neither locks nor allocates. A handle lives in one of the few slots after its
// hash, so removal needs no tombstones. An entry that is *held* belongs to one thread and cannot be found.
// MPI may give a handle out again the moment it is freed, so its entry is held before any call that may free
// it.
template <class Handle, class Entry, size_t slots>
class HandleTable {
 public:
  // Replaces nothing. False if there is no room.
  bool insert(Handle handle, const Entry& entry) {
    Entry* held = exchange(handle, kEmpty);
    if (held == nullptr) return false;
    *held = entry;
    put_back(held, handle);
    return true;
  }

  // Only for entries that no other thread may remove meanwhile.
  [[nodiscard]] const Entry* find(Handle handle) const {
    const size_t first = home_of(handle);
    for (size_t slot = first; slot < first + kReach; ++slot) {
      if (keys_[slot].load(std::memory_order_acquire) == key_of(handle)) return &entries_[slot];
    }
    return nullptr;
  }

  Entry* hold(Handle handle) { return exchange(handle, key_of(handle)); }
  void put_back(Entry* held, Handle handle) { key_at(held).store(key_of(handle), std::memory_order_release); }
  void erase(Entry* held) { key_at(held).store(kEmpty, std::memory_order_release); }

 private:
  static constexpr size_t kReach = 16;
  static constexpr uint64_t kEmpty = 0;
  static constexpr uint64_t kHeld = 1;
  static_assert(std::has_single_bit(slots));

  // Never kEmpty or kHeld, whatever the job passes for a handle.
  static uint64_t key_of(Handle handle) {
    constexpr uint64_t kTopBit = uint64_t{1} << 63;
    if constexpr (std::is_pointer_v<Handle>) {
      return reinterpret_cast<uintptr_t>(handle) | kTopBit;
    } else {
      return static_cast<uint64_t>(handle) | kTopBit;
    }
  }

  static size_t home_of(Handle handle) {
    return (key_of(handle) * 0x9e37'79b9'7f4a'7c15) >> (64 - std::countr_zero(slots));
  }

  std::atomic<uint64_t>& key_at(const Entry* entry) { return keys_[entry - entries_.data()]; }

  // Holds the first of the handle's slots that has this key.
  Entry* exchange(Handle handle, uint64_t key) {
    const size_t first = home_of(handle);
    for (size_t slot = first; slot < first + kReach; ++slot) {
      uint64_t seen = keys_[slot].load(std::memory_order_relaxed);
      if (seen == key && keys_[slot].compare_exchange_strong(seen, kHeld, std::memory_order_acquire))
        return &entries_[slot];
    }
    return nullptr;
  }

  std::array<std::atomic<uint64_t>, slots + kReach> keys_{};
  std::array<Entry, slots + kReach> entries_{};
};

}  // namespace lockstep::probes::mpi
