#pragma once

#include "base/buffer.hpp"
#include "fusion/ensemble.hpp"
#include "fusion/pixels.hpp"
#include "simd/pair_kernels.hpp"

namespace tv {

// Which sums a scoring needs.
struct Metric {
  Metric(const Ensemble& ensemble, const Scoring& scoring);

  // The tightest layout whose sums may run over `pixels`.
  PairLayout packed_layout(double pixels) const;
  // How many sums a region has: the pairs of each part, and then its pixels.
  Index sums_per_region() const { return Index(parts) * members * (members + 1) / 2 + 1; }
  // One sum a word.
  PairLayout plain_layout(bool wide) const;

  int members;
  int parts;  // as in PairLayout
  bool soft;
  Term term;
  Measure measure;
  double unit;        // the mass of a pixel that is full foreground
  double pixel_most;  // the most that a pixel adds to a sum
};

inline Index cell_bytes(const PairLayout& layout) {
  return Index(layout.words) * (layout.wide ? 8 : 4);
}

// Turns blocks of mixed pixels into pair terms.
class PairTerms {
 public:
  PairTerms(const Ensemble& ensemble, const Scoring& scoring, const BlockFormat& format,
            const PairLayout& layout);

  // Sets words() to the terms of a block, or adds them.
  void compute(const Pixels& pixels, int block, bool add = false);
  void clear() { words_.zeroed(cell_bytes(layout_) * lanes); }
  const void* words() const { return words_.data(); }

 private:
  const DecodeKernels& decode_ = decode_kernels();
  const PairKernels& pairs_ = pair_kernels();
  BlockFormat format_;
  PairLayout layout_;
  Ramp ramp_;
  bool soft_;
  double one_;
  Speakers speakers_;
  Buffer<int32_t> values_;
  Buffer<char> words_;
};

}  // namespace tv
