// A vote pattern is what all the members say at one pixel: a bit each for binary masks and
// probabilities, else a label each, padded with zeros to whole 64-bit words.
#pragma once

#include <algorithm>
#include <vector>

#include "base/dtype.hpp"

namespace tv {

// Patterns that someone else owns, and perhaps the number of pixels that hold each.
struct PatternView {
  const uint64_t* keys;
  const int64_t* counts;
  Index size;
  int words;

  template <class T = uint64_t>
  const T* key(Index number) const {
    return reinterpret_cast<const T*>(keys + number * words);
  }
};

struct Histogram {
  int words;
  std::vector<uint64_t> keys;
  std::vector<int64_t> counts;

  PatternView view() const { return {keys.data(), counts.data(), Index(counts.size()), words}; }
};

inline uint64_t hash_of(const uint64_t* key, int words) {
  uint64_t hash = 0;
  for (int w = 0; w < words; ++w) hash = (hash ^ hash >> 29 ^ key[w]) * 0x9E3779B97F4A7C15;
  return hash;
}

// The sum of the parts, in an order that does not depend on how the image was divided.
Histogram merge_histograms(const std::vector<PatternView>& parts);

// Finds a pattern's number among keys that it does not own.
class PatternIndex {
 public:
  static constexpr uint32_t absent = ~uint32_t{0};

  // There is room for at least twice as many patterns as it is given.
  explicit PatternIndex(PatternView patterns);

  Index room() const { return Index(slots_.size()) / 2; }

  Index home(const uint64_t* key) const { return Index(hash_of(key, words_) >> shift_); }

  // The slot that holds the number of `key`, or the absent one where it belongs.
  Index find(const uint64_t* key, const uint64_t* keys) const {
    for (Index slot = home(key);; slot = (slot + 1) & (Index(slots_.size()) - 1)) {
      if (slots_[slot] == absent) return slot;
      const uint64_t* held = keys + Index(slots_[slot]) * words_;
      int w = 0;
      while (w < words_ && held[w] == key[w]) ++w;
      if (w == words_) return slot;
    }
  }

  uint32_t& operator[](Index slot) { return slots_[slot]; }
  uint32_t operator[](Index slot) const { return slots_[slot]; }

 private:
  int words_, shift_ = 56;
  std::vector<uint32_t> slots_;
};

// A histogram that grows.
class PatternCounter {
 public:
  explicit PatternCounter(int words) : histogram_{words, {}, {}}, index_(histogram_.view()) {}

  void add(const uint64_t* key, int64_t count) {
    uint32_t& number = index_[index_.find(key, histogram_.keys.data())];
    if (number != PatternIndex::absent) {
      histogram_.counts[number] += count;
      return;
    }
    number = uint32_t(histogram_.counts.size());
    histogram_.keys.insert(histogram_.keys.end(), key, key + histogram_.words);
    histogram_.counts.push_back(count);
    if (number + 1 >= index_.room()) index_ = PatternIndex(view());
  }

  PatternView view() const { return histogram_.view(); }

 private:
  Histogram histogram_;
  PatternIndex index_;
};

}  // namespace tv
