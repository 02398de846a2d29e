// Tables of floats with a row for each patch or class, and what clustering does with them.
#pragma once

#include <cstdint>
#include <vector>

#include "texture/planes.hpp"

namespace tv {

struct Rows {
  const float* data;
  ptrdiff_t count, width;

  const float* operator[](ptrdiff_t row) const { return data + row * width; }
};

struct Table {
  Table(ptrdiff_t count, ptrdiff_t width) : count(count), width(width), values(count * width) {}

  float* operator[](ptrdiff_t row) { return values.data() + row * width; }
  const float* operator[](ptrdiff_t row) const { return values.data() + row * width; }
  operator Rows() const { return {values.data(), count, width}; }

  ptrdiff_t count, width;
  std::vector<float> values;
};

// A class for each row, below `count`.
struct Division {
  std::vector<int> labels;
  int count;

  std::vector<ptrdiff_t> sizes() const;
};

// [row][other]: the dot product of each row with each of the others.
Table products(Rows rows, Rows others);

// Each class's mean row; zeros if it has none.
Table class_means(Rows rows, const Division& division);

// The first column in which each row is largest.
Division largest_columns(Rows rows);

// Lloyd's k-means from a k-means++ start, which takes 3 * count - 2 `draws` from 0 to 1. Some
// centres have no points if there are fewer than `count` distinct ones.
Table kmeans(Rows points, int count, const double* draws);

Division nearest(Rows points, Rows centres);

}  // namespace tv
