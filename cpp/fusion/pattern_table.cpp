#include "fusion/pattern_table.hpp"

#include <stdexcept>

#include "base/parallel.hpp"

namespace tv {

PatternIndex::PatternIndex(PatternView patterns) : words_(patterns.words) {
  if (patterns.size >= INT32_MAX) throw std::length_error("too many distinct vote patterns");
  while (Index{1} << (64 - shift_) < 4 * patterns.size) --shift_;
  slots_.assign(Index{1} << (64 - shift_), absent);
  for (Index number = 0; number < patterns.size; ++number) {
    if (number % 65536 == 0) checkpoint();
    Index slot = home(patterns.key(number));
    while (slots_[slot] != absent) slot = (slot + 1) & (Index(slots_.size()) - 1);
    slots_[slot] = uint32_t(number);
  }
}

Histogram merge_histograms(const std::vector<PatternView>& parts) {
  struct Entry {
    // These nearly always decide the order, without a visit to the key.
    uint64_t first_word, hash_of_rest;
    uint32_t part, number;
  };
  const int words = parts.at(0).words;
  const auto key = [&](const Entry& entry) { return parts[entry.part].key(entry.number); };
  const auto precedes = [&](const Entry& a, const Entry& b) {
    if (a.first_word != b.first_word) return a.first_word < b.first_word;
    if (a.hash_of_rest != b.hash_of_rest) return a.hash_of_rest < b.hash_of_rest;
    return std::lexicographical_compare(key(a) + 1, key(a) + words, key(b) + 1, key(b) + words);
  };

  Index total = 0;
  for (const PatternView& part : parts) total += part.size;
  std::vector<Entry> entries;
  entries.reserve(total);
  for (uint32_t part = 0; part < parts.size(); ++part) {
    for (Index number = 0; number < parts[part].size; ++number) {
      if (parts[part].counts[number] == 0) continue;
      const uint64_t* own = parts[part].key(number);
      entries.push_back({own[0], hash_of(own + 1, words - 1), part, uint32_t(number)});
    }
  }
  uint32_t comparisons = 0;
  std::sort(entries.begin(), entries.end(), [&](const Entry& a, const Entry& b) {
    if (++comparisons % (1 << 18) == 0) checkpoint();
    return precedes(a, b);
  });

  Histogram sum{words, {}, {}};
  sum.keys.reserve(entries.size() * words);
  sum.counts.reserve(entries.size());
  for (size_t at = 0; at < entries.size(); ++at) {
    if (at % 65536 == 0) checkpoint();
    const Entry& entry = entries[at];
    if (at == 0 || precedes(entries[at - 1], entry)) {
      sum.keys.insert(sum.keys.end(), key(entry), key(entry) + words);
      sum.counts.push_back(0);
    }
    sum.counts.back() += parts[entry.part].counts[entry.number];
  }
  return sum;
}

}  // namespace tv
