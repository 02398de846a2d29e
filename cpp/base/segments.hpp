// Passes over an image that need no neighbours.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "base/array.hpp"
#include "base/parallel.hpp"

namespace tv {

// Starting a thread costs about as much as reading a megabyte.
inline int threads_worth_starting(double bytes_of_work, int threads) {
  return int(std::clamp(bytes_of_work / (1 << 20), 1.0, double(threads)));
}

// The image cut into numbered segments. Rows that follow each other in all arrays are joined.
class Segments {
 public:
  Segments(Shape shape, const std::vector<Array>& arrays, int max_length) {
    for (int axis : {1, 0}) {
      const auto continues = [&](const Array& a) {
        return a.strides[axis] == shape[2] * a.strides[2];
      };
      if (shape[axis] > 1 && !std::all_of(arrays.begin(), arrays.end(), continues)) break;
      shape[2] *= shape[axis];
      shape[axis] = 1;
    }
    shape_ = shape;
    length_ = int(std::clamp<Index>(shape[2], 1, max_length));
    per_row_ = divide_up(shape[2], length_);
  }

  Index size() const { return shape_[0] * shape_[1] * per_row_; }
  int max_length() const { return length_; }

  Segment operator[](Index number) const {
    const Index row = number / per_row_, x = number % per_row_ * length_;
    return {row / shape_[1], row % shape_[1], x, int(std::min<Index>(length_, shape_[2] - x))};
  }

  // Calls (*worker)(segment) for all. Returns the workers that `make` gave, one per thread used.
  template <class Make>
  auto visit(int threads, Make make) const {
    std::vector<decltype(make())> workers(threads);
    const Index per_task = std::max<Index>(1, size() / (threads * 16));
    parallel_for(divide_up(size(), per_task), threads, [&](Index task, int thread) {
      if (!workers[thread]) workers[thread] = make();
      for (Index i = task * per_task; i < std::min(size(), (task + 1) * per_task); ++i) {
        checkpoint();
        (*workers[thread])((*this)[i]);
      }
    });
    workers.erase(std::remove(workers.begin(), workers.end(), nullptr), workers.end());
    return workers;
  }

 private:
  Shape shape_;
  int length_;
  Index per_row_;
};

}  // namespace tv
