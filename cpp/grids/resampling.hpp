// One volume onto the grid of another, by trilinear weights.
#pragma once

#include "base/array.hpp"

namespace tv {

// A C array.
struct Volume {
  void* data;
  Shape shape;
};

// From the (z, y, x, 1) of a target voxel to its (z, y, x) in the source.
using Mapping = std::array<std::array<double, 4>, 3>;

// Both write only the target voxels whose centres lie in a voxel of the source.

// Each voxel takes the label with the most weight among its eight neighbours. A tie goes to
// the label that is rarer round about, so that a halved grid keeps a line of one voxel.
void resample_labels(const Volume& source, const Volume& target, Dtype dtype,
                     const Mapping& mapping, int threads);

// Each voxel takes their weighted mean, rounded if `dtype` is u8 or u16.
void resample_linear(const Volume& source, const Volume& target, Dtype dtype,
                     const Mapping& mapping, int threads);

}  // namespace tv
