#pragma once

#include <array>

#include "base/dtype.hpp"

namespace tv {

// z, y, x, where x varies fastest in memory. A 2D image has one z.
using Shape = std::array<Index, 3>;

inline Index pixel_count(const Shape& shape) { return shape[0] * shape[1] * shape[2]; }

struct Box {
  Shape start, shape;
};

// Part of one row.
struct Segment {
  Index z, y, x;
  int length;
};

// A view of a volume, or of a stack of them (one layer per class or member). Strides are in bytes.
struct Array {
  char* data = nullptr;
  Dtype dtype = Dtype::u8;
  bool byte_swapped = false;
  Shape strides{};
  Index layer_stride = 0;

  char* at(const Segment& start, Index layer = 0) const {
    return data + start.z * strides[0] + start.y * strides[1] + start.x * strides[2] +
           layer * layer_stride;
  }

  // Whether a row can be used as a C array.
  bool is_plain() const {
    const Index size = item_size(dtype);
    const Index offsets = Index(uintptr_t(data)) | strides[0] | strides[1] | layer_stride;
    return strides[2] == size && !byte_swapped && offsets % size == 0;
  }
};

}  // namespace tv
