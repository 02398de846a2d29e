#pragma once

#include "base/buffer.hpp"
#include "fusion/ensemble.hpp"
#include "fusion/joint/geometry.hpp"

namespace tv::joint {

// Some of an image's pixels, as a byte of 0 or 1 each.
class PixelSet {
 public:
  // The pixels on which the members differ.
  static PixelSet disputed(const Ensemble& masks, int threads);

  // The pixels within a box of this radius around any of these.
  PixelSet grown(const Shape& radius, int threads) const;

  const uint8_t* row(Index z, Index y) const { return &flags_[(z * shape_[1] + y) * shape_[2]]; }
  Index size() const;
  // The smallest box around those that lie in `box`.
  Box bounds(const Box& box) const;

 private:
  explicit PixelSet(const Shape& shape) : shape_(shape) { flags_.zeroed(pixel_count(shape)); }

  PixelSet grown_along(int axis, Index radius, int threads) const;
  Array view() const;

  Shape shape_;
  Buffer<uint8_t> flags_;
};

}  // namespace tv::joint
