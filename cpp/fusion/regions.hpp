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
    if (region < 0 || region >= count) throw std::invalid_argument("a region is out of range");
    return region;
  }

  // Calls visit(region, begin, end) for each run of one region.
  template <class Visit>
  void each_run(const Segment& segment, Visit visit) const {
    constexpr int leap = 64;
    const Index step = map.strides[2];
    const bool is_dense = step == item_size(map.dtype);
    for (int begin = 0, end = 1; begin < segment.length; begin = end++) {
      const int32_t region = at(segment, begin);
      // The run goes on as long as the map is the same as itself, moved by one pixel.
      for (; is_dense && end + leap <= segment.length; end += leap) {
        const char* next = map.at(segment) + end * step;
        if (std::memcmp(next, next - step, leap * step) != 0) break;
      }
      if (step == 0) end = segment.length;
      while (end < segment.length && at(segment, end) == region) ++end;
      visit(region, begin, end);
    }
  }
};

}  // namespace tv
