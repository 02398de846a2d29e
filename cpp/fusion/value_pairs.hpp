// Joint histograms of the members' values, which show how they agree. Each member is paired with
// the next two, so that up to five members give all pairs. Fractions are rounded.
#pragma once

#include <vector>

#include "fusion/survey.hpp"

namespace tv {

// So many pixels hold `ours` in member `first` and `theirs` in member `second`. Pixels that are 0
// in both, or at which one abstains, are left out. `pair` numbers the pairs of members from 0.
struct ValuePair {
  double pair, ours, theirs, first, second, pixels;
};

struct Sample {
  std::vector<ValueRange> ranges;
  std::vector<ValuePair> pairs;
  int finds = 0;
};

struct SampleSize {
  int probes, finds, rows, length;
};

// Probes single pixels all over the image, until it has made so many probes or finds. Round each
// pixel that is not 0 it reads so many rows of a length. The counts are estimates for the image.
Sample sample_value_pairs(const Ensemble& ensemble, const SampleSize& size);

// Counts in one segment out of `every`, each of which stands for so many.
std::vector<ValuePair> count_value_pairs(const Ensemble& ensemble, int every, int threads);

}  // namespace tv
