// Disjoint sets that many threads may join at once.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>
#include <vector>

namespace tv {

// A set is known by its lowest member, in whatever order it was joined.
class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : parents_(size) {
    for (size_t member = 0; member < size; ++member) {
      parents_[member].store(uint32_t(member), relaxed);
    }
  }

  uint32_t find(uint32_t member) {
    for (uint32_t parent; (parent = parents_[member].load(relaxed)) != member; member = parent) {
      const uint32_t above = parents_[parent].load(relaxed);
      if (above != parent) parents_[member].store(above, relaxed);
    }
    return member;
  }

  void join(uint32_t one, uint32_t other) {
    while ((one = find(one)) != (other = find(other))) {
      if (one < other) std::swap(one, other);
      if (parents_[one].compare_exchange_weak(one, other, relaxed)) return;
    }
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;
  std::vector<std::atomic<uint32_t>> parents_;
};

}  // namespace tv
