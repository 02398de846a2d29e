#pragma once

#include <cstring>
#include <stdexcept>

#include "base/array.hpp"

namespace tv {

// The region of each pixel, as uint8 or int32 below `count`. Without a map the image is one region.
struct Regions {
  Array map;
  Index count = 1;

  bool whole_image() const { return map.data == nullptr; }

  int32_t at(const Segment& segment, Index x) const {
    const char* stored = map.at(segment) + x * map.strides[2];
    int32_t region = uint8_t(*stored);
    if (map.dtype == Dtype::i32) std::memcpy(&region, stored, sizeof region);
    return checked(region, count);
  }

  // Calls visit(region, begin, end) for each run of one region.
  template <class Visit>
  void each_run(const Segment& segment, Visit visit) const {
    map.dtype == Dtype::i32 ? each_run_of<int32_t>(segment, visit)
                            : each_run_of<uint8_t>(segment, visit);
  }

  template <class T, class Visit>
  void each_run_of(const Segment& segment, Visit visit) const {
    constexpr int leap = 64;
    const char* const row = map.at(segment);
    const Index step = map.strides[2];
    const auto stored = [=](Index x) {
      T region;
      std::memcpy(&region, row + x * step, sizeof region);
      return int32_t(region);
    };
    const auto repeats = [=](Index x) {
      return std::memcmp(row + x * step, row + (x + 1) * step, leap * sizeof(T)) == 0;
    };
    const Index limit = count;
    for (int begin = 0, end = 1, length = segment.length; begin < length; begin = end++) {
      const int32_t region = checked(stored(begin), limit);
      if (step == 0) end = length;
      // A run that has begun to look long goes on while the map equals itself, moved by a pixel.
      for (; end < length && stored(end) == region; ++end) {
        if (end - begin != 4 || step != sizeof(T)) continue;
        while (end + leap < length && repeats(end)) end += leap;
      }
      visit(region, begin, end);
    }
  }

  static int32_t checked(int32_t region, Index count) {
    if (region < 0 || region >= count) throw std::invalid_argument("a region is out of range");
    return region;
  }
};

}  // namespace tv
