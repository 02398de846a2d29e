// Stacks of images, and their mirrored borders.
#pragma once

#include <algorithm>
#include <cstddef>

namespace tv {

using std::ptrdiff_t;

// A view of `count` contiguous images.
template <class T>
struct Planes {
  T* data;
  ptrdiff_t count, height, width;

  T* row(ptrdiff_t plane, ptrdiff_t y) const { return data + (plane * height + y) * width; }
};

inline ptrdiff_t divide_up(ptrdiff_t size, ptrdiff_t part) { return (size + part - 1) / part; }

// Reflects `index` into 0..size-1, repeating the edge pixel.
inline ptrdiff_t mirror(ptrdiff_t index, ptrdiff_t size) {
  index = (index < 0 ? -1 - index : index) % (2 * size);
  return index < size ? index : 2 * size - 1 - index;
}

// Writes `length` values of the endlessly mirrored `row`, from `begin` on, plus `offset`.
template <class In, class Out>
void copy_mirrored(const In* row, ptrdiff_t width, ptrdiff_t begin, ptrdiff_t length, Out offset,
                   Out* out) {
  const ptrdiff_t inside = std::clamp<ptrdiff_t>(-begin, 0, length);
  const ptrdiff_t past = std::clamp<ptrdiff_t>(width - begin, inside, length);
  for (ptrdiff_t x = 0; x < inside; ++x) out[x] = Out(row[mirror(begin + x, width)] + offset);
  for (ptrdiff_t x = inside; x < past; ++x) out[x] = Out(row[begin + x] + offset);
  for (ptrdiff_t x = past; x < length; ++x) out[x] = Out(row[mirror(begin + x, width)] + offset);
}

}  // namespace tv
