#pragma once

#include <algorithm>
#include <vector>

#include "base/array.hpp"

namespace tv {

struct Range {
  Index begin, end;

  Index size() const { return end - begin; }
  bool holds(Index at) const { return begin <= at && at < end; }
};

// The part of the image that a task votes on, and the larger part that its windows reach.
struct Tile {
  Range core[3], reach[3];

  static Tile whole(Shape shape) {
    Tile tile;
    for (int axis = 0; axis < 3; ++axis) tile.core[axis] = tile.reach[axis] = {0, shape[axis]};
    return tile;
  }

  Range window(int axis, Index centre, Index radius) const {
    return {std::max(centre - radius, reach[axis].begin),
            std::min(centre + radius + 1, reach[axis].end)};
  }

  // With only this part of the core along one axis.
  Tile cut(int axis, Range part, Index radius) const {
    Tile tile = *this;
    tile.core[axis] = part;
    tile.reach[axis] = {window(axis, part.begin, radius).begin,
                        window(axis, part.end - 1, radius).end};
    return tile;
  }
};

// The most that the rows take which the threads share.
constexpr Index shared_row_budget = 96 << 20;

// Cuts an image into tiles whose sums stay in cache, with little work spent twice on halos.
class Tiling {
 public:
  // `pixel_bytes` is the most that remembering one scanned pixel can take, or 0 if the threads
  // share their rows.
  Tiling(const Tile& part, Shape radius, Index cell_bytes, Index pixel_bytes, int threads);

  // Cuts further, so that all threads have work.
  void feed_threads();

  Index count(int axis) const { return counts_[axis]; }
  Index size() const { return counts_[0] * counts_[1] * counts_[2]; }
  Tile operator[](Index number) const;
  Index max_core(int axis) const { return divide_up(part_.core[axis].size(), counts_[axis]); }
  Shape max_reach() const;
  // What the tiles reach together, as a multiple of their cores.
  double reach_share() const;
  int threads() const;
  // Whether there is room to keep the rows in a window; if not, they are scanned again.
  bool keeps_rows() const;

 private:
  Range core(int axis, Index at) const;
  double budget() const;
  double sum_bytes() const;

  Tile part_;
  Shape radius_, counts_;
  Index cell_bytes_, pixel_bytes_;
  int threads_;
};

// The work at each row of a tile's core.
struct RowCosts {
  const int32_t* first;
  Index slice_stride;
};

// Cuts a tile along z and y into `parts` of like cost, or more if one would be taller than
// `most_rows`. Rows without cost are left out where they lie at the edge of a part.
std::vector<Tile> split_evenly(const Tile& whole, Shape radius, RowCosts costs, int parts,
                               Index most_rows);

}  // namespace tv
