#pragma once

#include "fusion/ballots.hpp"
#include "simd/pair_kernels.hpp"

namespace tv {

// Decides a block of pixels from their windows' sums. Masks are first tried in float32, and redone
// in float64 if its error could change one.
class Judge {
 public:
  Judge(const PairLayout& layout, const Rule& rule, Product product);

  void decide(const ScoreInput& input, Ballots& ballots);

 private:
  bool decide_roughly(const ScoreInput& input, Ballots& ballots);

  const PairKernels& pairs_ = pair_kernels();
  const VoteKernels& votes_ = vote_kernels();
  const PairLayout layout_;
  const Rule rule_;
  const Product product_;
  const float rough_error_;
  Buffer<float> rough_scores_, rough_areas_;
  Buffer<double> scores_, areas_, shares_;
};

}  // namespace tv
