// How far the probabilities of one member are from those of a second, which is the truth.
#pragma once

#include <vector>

#include "fusion/ensemble.hpp"
#include "simd/score_kernels.hpp"

namespace tv {

struct ProbabilityScores {
  ScoreSums sums;
  std::vector<double> gaps;  // for each bin of the first member, the sum of the differences
};

// The two members are read as doubles. Any number of threads gives the same bits.
ProbabilityScores score_probabilities(const Ensemble& pair, int bins, int threads);

}  // namespace tv
