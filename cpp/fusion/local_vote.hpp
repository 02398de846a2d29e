#pragma once

#include "fusion/ensemble.hpp"
#include "simd/vote_kernels.hpp"

namespace tv {

// Votes at each pixel by the members' scores in the box round it. One sweep fills all outputs.
void vote_locally(const Ensemble& ensemble, const Scoring& scoring, Shape radius, const Rule& rule,
                  const std::vector<Output>& outputs, int threads);

}  // namespace tv
