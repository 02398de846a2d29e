// Images of objects, kept as runs.
#pragma once

#include <algorithm>
#include <vector>

#include "base/array.hpp"
#include "base/buffer.hpp"
#include "simd/run_kernels.hpp"
#include "simd/scan_kernels.hpp"

namespace tv {

// The image cut into numbered segments. Unlike Segments it never joins rows, so that a run's first
// pixel is its first in any order of the axes.
class RowSegments {
 public:
  explicit RowSegments(Shape shape)
      : shape_(shape),
        length_(int(std::clamp<Index>(shape[2], 1, 4096))),
        per_row_(divide_up(shape[2], length_)) {}

  Index size() const { return shape_[0] * shape_[1] * per_row_; }
  int max_length() const { return length_; }

  Segment operator[](Index number) const {
    const Index row = number / per_row_, x = number % per_row_ * length_;
    return {row / shape_[1], row % shape_[1], x, int(std::min<Index>(length_, shape_[2] - x))};
  }

 private:
  Shape shape_;
  int length_;
  Index per_row_;
};

// Where a run begins in the order that `steps` gives to z, y and x.
inline Index position_of(const Segment& segment, const Run& run, const Shape& steps) {
  return segment.z * steps[0] + segment.y * steps[1] + (segment.x + run.begin) * steps[2];
}

// The runs of some rows, one row after another.
struct RunRows {
  std::vector<Run> runs;
  std::vector<uint16_t> counts;

  void add(const Run* row, int count) {
    runs.insert(runs.end(), row, row + count);
    counts.push_back(uint16_t(count));
  }

  void clear() { runs.clear(), counts.clear(); }
};

class RunFinder {
 public:
  explicit RunFinder(int max_length) : changes_(max_length + lanes + 1) {
    flags_.zeroed(round_up(max_length, chunk));
  }

  // Lists the runs that are not 0, with room for `length`, and leaves their objects unset.
  template <class T>
  int find(const T* row, Dtype dtype, int length, Run* runs) {
    run_kernels().flag_changes(row, dtype, length, flags_.data());
    int32_t* changes = changes_.data();
    const int total = scan_kernels().list(flags_.data(), 0, length, changes);
    changes[total] = length;
    int count = 0;
    for (int i = 0; i < total; ++i) {
      runs[count] = {uint16_t(changes[i]), uint16_t(changes[i + 1]), 0};
      count += row[changes[i]] != 0;
    }
    return count;
  }

 private:
  Buffer<uint8_t> flags_;
  Buffer<int32_t> changes_;
};

}  // namespace tv
