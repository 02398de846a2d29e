// How often members give the same label, from a histogram of vote patterns.
#pragma once

#include "fusion/staple.hpp"

namespace tv {

// Sums over the pixels.
struct RaterTally {
  std::vector<int64_t> both;  // [label][j][k]: members j and k give the label
  std::vector<int64_t> said;  // [label][j][k]: j gives it, and k votes
  // For each label, where two or more vote: the share of them that give it, and the share of their
  // ordered pairs of which just the first does.
  std::vector<double> shares, observed;
};

// Patterns of label numbers below `labels`, whose type is `code`. A boolean takes a bit.
RaterTally tally_raters(PatternView patterns, Silent silent, Dtype code, int labels);

}  // namespace tv
