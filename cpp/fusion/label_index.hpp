#pragma once

#include <cstdint>
#include <vector>

#include "base/dtype.hpp"

namespace tv {

// Numbers labels from 0 in the order they are added, whatever their ids.
class LabelIndex {
 public:
  static constexpr Index absent = -1;

  Index size() const { return Index(labels_.size()); }
  uint64_t label(Index number) const { return labels_[number]; }

  Index find(uint64_t label) const { return slots_[slot_of(label)].number; }

  Index find_or_add(uint64_t label) {
    const Index number = find(label);
    return number == absent ? add(label) : number;
  }

 private:
  struct Slot {
    uint64_t label = 0;
    Index number = absent;
  };

  // The slot that holds the label, or the free one that would.
  size_t slot_of(uint64_t label) const {
    size_t slot = size_t(label * 0x9e3779b97f4a7c15 >> (64 - bits_));
    while (slots_[slot].label != label && slots_[slot].number != absent) {
      slot = (slot + 1) & (slots_.size() - 1);
    }
    return slot;
  }

  Index add(uint64_t label) {
    if (2 * labels_.size() >= slots_.size()) {
      slots_.assign(size_t{1} << ++bits_, {});
      for (Index i = 0; i < size(); ++i) slots_[slot_of(labels_[i])] = {labels_[i], i};
    }
    slots_[slot_of(label)] = {label, size()};
    labels_.push_back(label);
    return size() - 1;
  }

  int bits_ = 8;
  std::vector<Slot> slots_{size_t{1} << bits_};
  std::vector<uint64_t> labels_;
};

}  // namespace tv
