// The passes of consensus_vote.hpp for binary masks. Eight members fit a byte, and a table gives
// that byte's weight, which is several times quicker than to gather claims.
#pragma once

#include "fusion/level_counts.hpp"

namespace tv {

LevelCounts count_binary_levels(const Ensemble& ensemble, const MemberWeights& weights,
                                const Box& inner, int threads);

void paint_binary_consensus(const Ensemble& ensemble, const MemberWeights& weights, int cut,
                            const Output& output, int threads);

void vote_by_binary_consensus(const Ensemble& ensemble, const MemberWeights& weights,
                              const Output& output, int threads);

}  // namespace tv
