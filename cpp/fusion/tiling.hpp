#pragma once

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
};

// Cuts an image into tiles whose sums stay in cache, with little work spent twice on halos.
class Tiling {
 public:
  // `pixel_bytes` is the most that remembering one scanned pixel can take.
  Tiling(Shape shape, Shape radius, Index cell_bytes, Index pixel_bytes, int threads);

  Index size() const { return counts_[0] * counts_[1] * counts_[2]; }
  Tile operator[](Index number) const;
  Index max_reach(int axis) const;
  int threads() const { return threads_; }
  // Whether there is room to keep the rows in a window; if not, they are scanned again.
  bool keeps_rows() const { return keeps_rows_; }

 private:
  Shape shape_, radius_, counts_;
  int threads_;
  bool keeps_rows_;
};

}  // namespace tv
