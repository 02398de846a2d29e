#pragma once

#include <cstring>
#include <stdexcept>

#include "base/array.hpp"

namespace tv {

// The region of each pixel, as int32 below `count`. Without a map the image is one region.
struct Regions {
  Array map;
  Index count = 1;

  bool whole_image() const { return map.data == nullptr; }

  int32_t at(const Segment& segment, Index x) const {
    int32_t region;
    std::memcpy(&region, map.at(segment) + x * map.strides[2], sizeof region);
    if (region < 0 || region >= count) throw std::invalid_argument("a region is out of range");
    return region;
  }
};

}  // namespace tv
