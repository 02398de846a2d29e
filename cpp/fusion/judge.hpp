#pragma once

#include "fusion/ballots.hpp"
#include "simd/pair_kernels.hpp"

namespace tv {

// Decides a block of pixels from their windows' sums. Where it is worth it, the scores are first
// taken in float32, and again in float64 only if the error could change the result.
class Judge {
 public:
  // `soft` says that members whose windows are equal may still differ in value.
  Judge(const PairLayout& layout, const Rule& rule, Product product, bool soft);

  void decide(const ScoreInput& input, Ballots& ballots);

  // The same where the members agree throughout the windows, so that all scores are equal.
  void decide_quiet(const ScoreInput& input, Ballots& ballots);

 private:
  struct Verdict {
    Buffer<double> scores, areas, shares;
    double winner[lanes];
  };

  bool decide_roughly(const ScoreInput& input, Ballots& ballots);
  void score(const ScoreInput& input, Verdict& verdict);
  void share(Ballots& ballots, Verdict& verdict);
  void write(const Verdict& verdict, Ballots& ballots);

  const PairKernels& pairs_ = pair_kernels();
  const VoteKernels& votes_ = vote_kernels();
  const PairLayout layout_;
  const Rule rule_;
  const Product product_;
  const bool soft_;
  const float rough_error_;
  Buffer<float> rough_scores_, rough_areas_;
  Verdict verdict_, quiet_verdict_;
  bool quiet_known_ = false;
};

}  // namespace tv
