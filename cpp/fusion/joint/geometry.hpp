// The joint vote's tiles, windows and offsets.
#pragma once

#include <vector>

#include "base/array.hpp"
#include "simd/joint_kernels.hpp"

namespace tv::joint {

constexpr Index max_radius = 20;

struct Box {
  Shape begin, end;

  Index extent(int axis) const { return end[axis] - begin[axis]; }
  bool is_empty() const { return extent(0) <= 0 || extent(1) <= 0 || extent(2) <= 0; }
  Box grown(const Shape& by) const;
  Box inside(const Box& other) const;

  // Calls f(z, y) for each row.
  template <class F>
  void each_row(F f) const {
    for (Index z = begin[0]; z < end[0]; ++z) {
      for (Index y = begin[1]; y < end[1]; ++y) f(z, y);
    }
  }
};

class Geometry {
 public:
  // Radii are cut to the image. Of two equally long offsets, the first in the caller's order of
  // axes ranks first, so that memory order cannot matter. `axis_order` is each axis's place in it.
  Geometry(Shape shape, Shape patch_radius, Shape search_radius, Shape axis_order, int threads);

  Box image() const { return {{}, shape}; }

  // Tiles are numbered along x, then y, then z.
  Index tiles() const { return pixel_count(tile_counts_); }
  Box tile(Index number) const;
  // The tiles that meet a box.
  std::vector<Index> tiles_in(const Box& box) const;
  // A patch around a pixel of one tile meets no tile whose number differs by more than this.
  Index tile_reach() const;

  // The place in a window of the pixel that lies this far from its first corner.
  int place(Index z, Index y, Index x) const { return int(z * layout.plane + y * layout.row + x); }

  Shape shape, patch_radius, search_radius, tile_shape;
  PatchLayout layout;
  Index window_size;
  // Offsets are ranked by length. A shift is an offset's place in the box of all offsets.
  std::vector<int32_t> ranks;   // along x, then y, then z
  std::vector<int32_t> shifts;  // by rank

 private:
  void cut_tiles(int threads);
  void rank_offsets(Shape axis_order);

  Shape tile_counts_;
};

}  // namespace tv::joint
