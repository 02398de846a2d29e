#pragma once

#include <vector>

#include "fusion/scanner.hpp"
#include "fusion/tiling.hpp"

namespace tv {

// Cuts a box into bands of rows that stay in cache, and go through some slices. A tile's reach is
// one pixel more than its core, within the image.
std::vector<Tile> cut_into_bands(const Ensemble& ensemble, const Box& box, int threads);

// One slice of a band of binary masks, eight members to a byte, with all its face neighbours. A
// position counts pixels from the start of the core's first row, in rows as wide as the reach.
class BitBand {
 public:
  explicit BitBand(const Ensemble& ensemble);

  // Starts a tile. Its slices are then loaded in order.
  void enter(const Tile& tile);
  void load(Index z);

  int planes() const { return planes_; }
  int width() const { return width_; }
  int size() const { return size_; }
  Index plane_step() const { return plane_step_; }

  // The first plane of this slice, or of the one `offset` from it. Past an edge of the image along
  // y or z, the pixel at the edge repeats.
  const uint8_t* bits(int offset = 0) const;

  // Bit 0 says that a pixel has a neighbour before it along x, and bit 1 that it has one after it.
  const uint8_t* neighbours_along_x() const { return neighbours_.data(); }

  // In the core: the positions at which the members differ, and flags for where all are foreground.
  const int32_t* disputed() const { return disputed_.data(); }
  int disputed_count() const { return disputed_count_; }
  uint8_t* agreed() { return agreed_.data(); }

 private:
  uint8_t* slice(Index z) const { return &ring_[z % 3 * (planes_ + 2) * plane_step_ + width_]; }
  void pack(Index z);

  const Ensemble& ensemble_;
  const int planes_, max_length_;
  Scanner scanner_;
  Tile tile_{};
  int width_ = 0, size_ = 0, disputed_count_ = 0;
  Index plane_step_ = 0, z_ = 0, next_to_pack_ = 0;
  bool rows_are_joined_ = false;
  // Three slices. After its planes, each has flags for where all members are set, and where any is.
  Buffer<uint8_t> ring_;
  std::vector<uint8_t*> targets_;
  Buffer<uint8_t> neighbours_, differs_, agreed_;
  Buffer<int32_t> disputed_;
};

}  // namespace tv
