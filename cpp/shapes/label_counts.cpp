#include "shapes/label_counts.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "base/parallel.hpp"

namespace tv {
namespace {

// Masks are made of long runs, so most blocks of this many pixels are counted at once.
constexpr Index block = 32;
constexpr Index between_checkpoints = 1 << 20;
constexpr uint64_t listed_labels = 1 << 12;

template <class T>
bool is_flat(const T* values) {
  return std::memcmp(values, values + 1, (block - 1) * sizeof(T)) == 0;
}

template <class T>
std::map<uint64_t, LabelCount> count(const T* found, const T* truth, Index pixels) {
  std::map<uint64_t, LabelCount> counts;
  std::vector<LabelCount> low(sizeof(T) == 1 ? 256 : listed_labels);
  const auto of = [&](uint64_t label) -> LabelCount& {
    return label < listed_labels ? low[label] : counts[label];
  };
  const auto add = [&](T ours, T theirs, Index length) {
    of(ours).found += length;
    LabelCount& count = of(theirs);
    count.truth += length;
    count.both += ours == theirs ? length : 0;
  };
  for (Index start = 0; start < pixels; start += block) {
    if (start % between_checkpoints == 0) checkpoint();
    const Index end = std::min(start + block, pixels);
    if (end - start == block && is_flat(found + start) && is_flat(truth + start)) {
      add(found[start], truth[start], block);
    } else {
      for (Index at = start; at < end; ++at) add(found[at], truth[at], 1);
    }
  }
  for (size_t label = 0; label < low.size(); ++label) {
    if (low[label].found || low[label].truth) counts[label] = low[label];
  }
  return counts;
}

std::map<uint64_t, LabelCount> count_flags(const uint8_t* found, const uint8_t* truth,
                                           Index pixels) {
  // So many fit the counters of one byte, which the compiler keeps in vector lanes.
  constexpr Index at_once = 240;
  LabelCount on;
  for (Index start = 0; start < pixels; start += at_once) {
    if (start % (at_once << 12) == 0) checkpoint();
    uint8_t ours = 0, theirs = 0, both = 0;
    for (Index at = start, end = std::min(start + at_once, pixels); at < end; ++at) {
      ours += found[at] != 0, theirs += truth[at] != 0, both += (found[at] != 0) & (truth[at] != 0);
    }
    on.found += ours, on.truth += theirs, on.both += both;
  }
  const LabelCount off{pixels - on.found, pixels - on.truth,
                       pixels - on.found - on.truth + on.both};
  if (!on.found && !on.truth) return {{0, off}};
  return {{0, off}, {1, on}};
}

}  // namespace

std::map<uint64_t, LabelCount> count_labels(const void* found, const void* truth, Dtype dtype,
                                            Index pixels) {
  if (dtype == Dtype::boolean) {
    return count_flags(static_cast<const uint8_t*>(found), static_cast<const uint8_t*>(truth),
                       pixels);
  }
  return with_bits(dtype, [&](auto type) {
    using T = decltype(type);
    return count(static_cast<const T*>(found), static_cast<const T*>(truth), pixels);
  });
}

}  // namespace tv
