// The objects of a mask, and how those of two masks overlap.
#pragma once

#include "shapes/outlines.hpp"

namespace tv {

// Pieces are numbered from 0, in the order of their first pixels. The background is no piece.
class Pieces {
 public:
  using Overlaps = std::map<std::pair<Index, Index>, Index>;

  // A piece is the pixels of one value that are joined by steps along up to `connectivity` axes at
  // once. Without a connectivity it is all the pixels of one value.
  Pieces(Mask mask, std::optional<int> connectivity);

  Point shape() const { return shape_; }
  const std::vector<uint64_t>& values() const { return values_; }
  const std::vector<Index>& sizes() const { return sizes_; }

  // The pixels that pairs of pieces share, ours first. `other` has the same shape.
  Overlaps overlaps(const Pieces& other) const;

  // Writes the piece of each pixel of one slice, counted from 1, and 0 for the background.
  void paint_slice(int axis, Index place, Index* slice) const;

 private:
  // Masks are made of runs, which are far fewer than pixels.
  struct Run {
    int32_t begin, end;
    uint64_t value;
    Index piece;
  };

  template <class T>
  void find_runs(const T* data);
  void join_equal_runs();
  void join_touching_runs(int connectivity);
  void number_pieces();
  template <class Visit>
  void each_pair(Index row, const Pieces& other, Index other_row, int reach, Visit visit) const;

  Point shape_;
  std::vector<Run> runs_;
  std::vector<Index> row_starts_;  // in `runs_`, with the end of the last row
  std::vector<uint64_t> values_;
  std::vector<Index> sizes_;
};

}  // namespace tv
