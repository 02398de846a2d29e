// What the members hold, for deciding their kind. Only members, shape and classes are looked at.
#pragma once

#include <vector>

#include "fusion/ensemble.hpp"
#include "simd/convert_kernels.hpp"

namespace tv {

// Each member's range, over all pixels or over a sample spread across the image.
std::vector<ValueRange> survey(const Ensemble& ensemble, bool sample, int threads);

// The values at up to `limit` scattered pixels where two or more members are not zero, by pixel.
std::vector<double> sample_shared_foreground(const Ensemble& ensemble, Index limit);

}  // namespace tv
