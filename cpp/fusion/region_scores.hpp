// Scores over the whole image, or over each region.
#pragma once

#include "fusion/ensemble.hpp"
#include "fusion/regions.hpp"
#include "simd/vote_kernels.hpp"

namespace tv {

// A region's sums are the pairs (i, j) for j = 0, 1, ... and i <= j, where (j, j) is the area of j,
// and then its pixel count. The sums of the parts of an image add up to those of the whole.
constexpr Index sums_per_region(Index members) { return members * (members + 1) / 2 + 1; }

void sum_regions(const Ensemble& ensemble, const Scoring& scoring, const Regions& regions,
                 uint64_t* sums, int threads);

// `scores`, `areas` and `shares` are [regions][members].
void score_regions(const Ensemble& ensemble, const Scoring& scoring, const uint64_t* sums,
                   Index regions, const double* weights, double* scores, double* areas);

void share_regions(const Rule& rule, const double* scores, const double* areas, Index regions,
                   double* shares);

}  // namespace tv
