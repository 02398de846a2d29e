// The sums behind the scores of probabilities.
#pragma once

#include "simd/blocks.hpp"
#include "simd/dispatch.hpp"

namespace tv {

// Over the pixels: the lesser and the greater of two probabilities, and their squared difference.
struct ScoreSums {
  double least, greatest, squares;
};

struct ScoreKernels {
  // Adds two rows to `sums`, and if there are `bins`, each difference to `gaps` at the bin of the
  // found value. Values are first moved into [0, 1].
  void (*add_rows)(const double* found, const double* truth, int length, ScoreSums& sums, int bins,
                   double* gaps);
};

TV_DECLARE_KERNELS(ScoreKernels, score_kernels)

}  // namespace tv
