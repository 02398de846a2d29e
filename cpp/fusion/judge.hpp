#pragma once

#include <memory>

#include "fusion/ballots.hpp"
#include "simd/pair_kernels.hpp"

namespace tv {

// Decides a block of pixels from their windows' sums. Where it is worth it, the scores are first
// taken in float32, and again in float64 only if the error could change the result.
class Judge {
 public:
  Judge(const Ensemble& ensemble, const PairLayout& layout, const Rule& rule,
        const BlockFormat& format, const std::vector<Output>& outputs);

  // Turns to a block of `pixels`, of which only [first, last) will be written.
  void open(const Segment& segment, const Pixels& pixels, int block, int first, int last);

  void decide(const ScoreInput& input);

  // The same where the members agree throughout the windows, so that all scores are equal.
  void decide_quiet(const ScoreInput& input);

 private:
  struct Verdict {
    Buffer<double> scores, areas, shares;
    double winner[lanes];
  };

  bool decide_roughly(const ScoreInput& input, Ballots& ballots);
  void score(const ScoreInput& input, Verdict& verdict);
  void share(Verdict& verdict);
  void write(const Verdict& verdict);
  void write(const Verdict& verdict, Ballots& ballots);

  const PairKernels& pairs_ = pair_kernels();
  const VoteKernels& votes_ = vote_kernels();
  const PairLayout layout_;
  const Rule rule_;
  const bool soft_;  // members whose windows are equal may still differ in value
  const float rough_error_;
  std::vector<std::unique_ptr<Ballots>> ballots_;  // one for each output
  bool needs_shares_ = false, may_be_rough_ = true;
  Buffer<float> rough_scores_, rough_areas_;
  Verdict verdict_, quiet_verdict_;
  bool quiet_known_ = false;
  const bool has_silence_;
  Speakers speakers_;
  Buffer<double> scratch_;
};

}  // namespace tv
