#pragma once

#include <algorithm>
#include <vector>

#include "base/dtype.hpp"

namespace tv {

// A hash table from keys other than 0 to numbers, which start at 0.
class KeyMap {
 public:
  Index& operator[](uint64_t key) {
    Slot* slot = find(key);
    if (slot->key != key) {
      if (++size_ > slots_.size() / max_load_divisor) {
        grow();
        slot = find(key);
      }
      slot->key = key;
    }
    return slot->value;
  }

  size_t size() const { return size_; }

  template <class Visit>
  void each(Visit visit) const {
    for (const Slot& slot : slots_) {
      if (slot.key != 0) visit(slot.key, slot.value);
    }
  }

  void clear() {
    std::fill(slots_.begin(), slots_.end(), Slot{});
    size_ = 0;
  }

 private:
  struct Slot {
    uint64_t key;
    Index value;
  };

  static constexpr size_t max_load_divisor = 2;

  Slot* find(uint64_t key) {
    // The top bits of the product depend on all bits of the key.
    size_t at = size_t(key * 0x9e3779b97f4a7c15 >> (64 - bits_));
    while (slots_[at].key != key && slots_[at].key != 0) at = (at + 1) & (slots_.size() - 1);
    return &slots_[at];
  }

  void grow() {
    std::vector<Slot> old(size_t{1} << ++bits_);
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.key != 0) *find(slot.key) = slot;
    }
  }

  int bits_ = 4;
  size_t size_ = 0;
  std::vector<Slot> slots_ = std::vector<Slot>(size_t{1} << bits_);
};

}  // namespace tv
