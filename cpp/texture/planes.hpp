// Stacks of images or volumes, and their mirrored borders.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "base/dtype.hpp"

namespace tv {

using std::ptrdiff_t;

// One value for each of z, y and x.
template <class T>
using PerAxis = std::array<T, 3>;

// A view of `count` contiguous volumes. An image is a volume of depth 1.
template <class T>
struct Planes {
  T* data;
  ptrdiff_t count, depth, height, width;

  PerAxis<ptrdiff_t> shape() const { return {depth, height, width}; }
  ptrdiff_t pixels() const { return depth * height * width; }
  T* row(ptrdiff_t plane, ptrdiff_t z, ptrdiff_t y) const {
    return data + ((plane * depth + z) * height + y) * width;
  }
};

// The pixels that count are not 0. Without `data`, all count.
using PixelMask = Planes<const uint8_t>;

// Reflects `index` into 0..size-1, repeating the edge pixel.
inline ptrdiff_t mirror(ptrdiff_t index, ptrdiff_t size) {
  if (index >= 0 && index < size) return index;
  index = (index < 0 ? -1 - index : index) % (2 * size);
  return index < size ? index : 2 * size - 1 - index;
}

// Fills `out` with value(x) for `length` places of an endlessly mirrored row, from `begin` on.
template <class Value, class Out>
void fill_mirrored(ptrdiff_t width, ptrdiff_t begin, ptrdiff_t length, Out* __restrict out,
                   Value value) {
  const ptrdiff_t inside = std::clamp<ptrdiff_t>(-begin, 0, length);
  const ptrdiff_t past = std::clamp<ptrdiff_t>(width - begin, inside, length);
  for (ptrdiff_t x = 0; x < inside; ++x) out[x] = Out(value(mirror(begin + x, width)));
  for (ptrdiff_t x = inside; x < past; ++x) out[x] = Out(value(begin + x));
  for (ptrdiff_t x = past; x < length; ++x) out[x] = Out(value(mirror(begin + x, width)));
}

}  // namespace tv
