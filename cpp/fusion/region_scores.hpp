// Scores over the whole image, or over each region.
#pragma once

#include "fusion/pair_terms.hpp"
#include "fusion/regions.hpp"
#include "simd/vote_kernels.hpp"

namespace tv {

// A region's sums are the pairs (i, j) for j = 0, 1, ... and i <= j, where (j, j) is the area of j,
// and then its pixel count. The sums of the parts of an image add up to those of the whole.
// Where members may abstain, the further parts of PairLayout come before the pixel count.

void sum_regions(const Ensemble& ensemble, const Scoring& scoring, const Regions& regions,
                 uint64_t* sums, int threads);

// `speaks`, `scores`, `areas` and `shares` are [regions][members]. `speaks` tells among whom each
// vote is held, and is null just if nobody may abstain. One row of `sums` may serve all regions.
void score_regions(const Ensemble& ensemble, const Scoring& scoring, const uint64_t* sums,
                   Index rows, const uint8_t* speaks, Index regions, const double* weights,
                   double* scores, double* areas);

void share_regions(const Rule& rule, const double* scores, const double* areas,
                   const uint8_t* speaks, Index regions, double* shares);

}  // namespace tv
