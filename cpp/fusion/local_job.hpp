// What the parts of a local vote share.
#pragma once

#include "fusion/pair_terms.hpp"
#include "fusion/scanner.hpp"
#include "fusion/tiling.hpp"
#include "simd/vote_kernels.hpp"

namespace tv {

struct LocalJob {
  const Ensemble& ensemble;
  const Scoring& scoring;
  Shape radius;
  const Rule& rule;
  const std::vector<Output>& outputs;
  Metric metric;
  PairLayout layout;
  bool weighted;

  // The window moves along z if it spans slices, and else along y.
  int swept_axis() const { return radius[0] > 0 ? 0 : 1; }
};

// Scans rows for a job: the mixed pixels that enter the sums, and the open ones that need a vote.
class JobScanner : public Scanner {
 public:
  // Unless rows `are_kept` until their vote, the open pixels are always gathered by themselves.
  JobScanner(const LocalJob& job, int max_length, bool are_kept)
      : Scanner(job.ensemble, job.scoring, max_length),
        outputs_(job.outputs),
        widest_(widest_product()),
        votes_on_mixed_(are_kept && open_are_mixed(widest_)),
        // With few members a pixel costs less than the branches that skip it.
        dense_(job.layout.words <= 16   ? 0.45
               : job.layout.words <= 64 ? 0.8
                                        : 1) {}

  bool votes_on_all() const { return all_open(widest_); }
  bool votes_on_mixed() const { return votes_on_mixed_; }

  // Like find_mixed, with the flags as bits in `common`.
  const uint64_t* gather_mixed(Pixels& mixed, Buffer<uint64_t>& common) {
    const uint8_t* flags = find_mixed(mixed, votes_on_mixed_ ? dense_ : 1);
    if (!flags) return nullptr;
    scan_kernels().pack_flags(flags, length(), common.reserve(divide_up(length(), chunk)));
    return common.data();
  }

  // Writes the pixels in [begin, end) that need no vote, and gathers the others unless they are
  // the mixed ones.
  void prepare_vote(int begin, int end, Pixels& open) {
    for (const Output& output : outputs_) settle(output, begin, end);
    if (!votes_on_mixed_) find_open(widest_, begin, end, open, dense_);
  }

 private:
  // The product that needs a vote at the most pixels.
  Product widest_product() const {
    for (const Output& output : outputs_) {
      if (all_open(output.product)) return output.product;
    }
    return outputs_[0].product;
  }

  const std::vector<Output>& outputs_;
  const Product widest_;
  const bool votes_on_mixed_;
  const double dense_;
};

}  // namespace tv
