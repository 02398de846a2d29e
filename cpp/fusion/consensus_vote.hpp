// The consensus vote: for each label, the level set of the weighted mean that agrees best with the
// members. Pixels on which all members agree keep their label.
//
// In chunks it takes three passes, and the results of the first two add up exactly:
//   1. sum_regions(), then weigh_members();
//   2. count_levels(), then LevelCounts::choose_cuts();
//   3. paint_consensus().
// The last two need a halo of one pixel around binary masks and label maps.
#pragma once

#include "fusion/level_counts.hpp"

namespace tv {

// The members of the ensemble's LevelCounts.
inline int counted_members(const Ensemble& ensemble) {
  return ensemble.size() * (ensemble.silence ? 2 : 1);
}

// Counts the pixels of `inner`. Those outside it serve as neighbours.
LevelCounts count_levels(const Ensemble& ensemble, const MemberWeights& weights, const Box& inner,
                         int threads);

// Writes a mask or a probability for every pixel, a halo's too.
void paint_consensus(const Ensemble& ensemble, const MemberWeights& weights, const Cuts& cuts,
                     const Output& output, int threads);

// Passes 2 and 3 on a whole image, which reads the members once unless very many pixels are
// disputed.
void vote_by_consensus(const Ensemble& ensemble, const MemberWeights& weights, const Output& output,
                       int threads);

}  // namespace tv
