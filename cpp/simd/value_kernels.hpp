// Which values the members hold, and where two of them hold which.
#pragma once

#include "simd/blocks.hpp"
#include "simd/dispatch.hpp"

namespace tv {

struct ValueRange {
  double least, least_positive, greatest;
  bool has_nan, has_fraction;
};

// A chunk of values, rounded to whole numbers. Each set of its pixels is a word with a bit for
// each.
struct Alike {
  double values[chunk];
  uint64_t pixels[chunk];  // those that hold the same value as this one
  uint64_t marked;         // those that are not 0
};

// So many pixels hold these values in two members.
struct Cell {
  double ours, theirs, pixels;
};

struct ValueKernels {
  void (*extend_range)(const double* values, int length, ValueRange& range);
  // The same, for a range that only floats have made.
  void (*extend_float_range)(const float* values, int length, ValueRange& range);
  // Of at most a chunk, which is padded with 0. Halves are rounded up, and NaN counts as 0.
  void (*find_alike)(const double* values, int length, Alike& found);
  // Lists each two values that meet at these `pixels`, but 0 with 0. Returns how many cells that
  // is.
  int (*pair_up)(const Alike& ours, const Alike& theirs, uint64_t pixels, Cell* cells);
};

TV_DECLARE_KERNELS(ValueKernels, value_kernels)

}  // namespace tv
