#pragma once

#include "fusion/row_reader.hpp"
#include "simd/mean_kernels.hpp"

namespace tv {

// The arithmetic vote of probabilities or classes, with one share per member and no silence. It
// adds up whole rows, as sorting the pixels first would cost more than the sums do.
class RowMeans {
 public:
  static bool can_make(const Ensemble& ensemble, const Output& output);

  // A segment length that suits it, which may be more than stays in the cache.
  static int best_length(const Ensemble& ensemble);

  RowMeans(const Ensemble& ensemble, const double* shares, const Output& output, int max_length);

  // Whether it beats gathering the pixels on which the members differ, however few those are.
  static bool is_always_quicker(const Ensemble& ensemble, const double* shares,
                                const Output& output);

  void operator()(const Segment& segment);

 private:
  bool average_as_stored(const Segment& segment);
  void average(const Segment& segment, Index layer_stride, char* target);

  const Ensemble& ensemble_;
  const Output& output_;
  // Reads the members as they lie, which is quickest. `reader_` serves what that cannot.
  const Ensemble stored_;
  const int interleaved_;  // how many values a pixel has in a row of `stored_`
  RowReader stored_reader_, reader_;
  Buffer<double> scratch_;
  Buffer<char> short_rows_;
  MeanTask task_{};
};

}  // namespace tv
