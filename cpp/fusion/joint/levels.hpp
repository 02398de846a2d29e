#pragma once

#include <vector>

#include "fusion/joint/pixel_set.hpp"

namespace tv::joint {

// The scales that give all images a mean of 0 and the same standard deviation on `pixels`. Levels
// are small enough for a patch's squared differences to add up in 31 bits.
std::vector<LevelScale> level_scales(const Ensemble& images, const PixelSet& pixels,
                                     const Geometry& geometry, int threads);

}  // namespace tv::joint
