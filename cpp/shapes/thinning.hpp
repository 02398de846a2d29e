// Skeletons in 3D (Lee, Kashyap and Chu 1994, https://doi.org/10.1006/cgip.1994.1042).
#pragma once

#include <array>

#include "base/dtype.hpp"

namespace tv {

// Thins contiguous voxels of 0 and 1 in place. The outermost layer is taken to be 0.
void thin(uint8_t* voxels, std::array<Index, 3> shape);

}  // namespace tv
