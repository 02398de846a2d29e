// The numbers that define the consensus vote. All sums are integers, so that neither the order of
// the members nor the cut of the image changes a result.
#pragma once

#include <cstdint>
#include <vector>

#include "fusion/ensemble.hpp"

namespace tv {

// A label's claim on a disputed pixel has a level below `level_count`; from `even_level` up, the
// label has the most support there. Pixels that all members give it have `level_count` itself.
constexpr int level_count = 32;
constexpr int even_level = level_count / 2;

// Weights add up to about `weight_sum`. Rounding adds at most 1 to each. Only a member that never
// speaks has 0.
using MemberWeights = std::vector<uint16_t>;
constexpr int weight_sum = 4096;
constexpr int most_weight_sum = weight_sum + max_members;

int sum_of(const MemberWeights& weights);

// The support of a label that all members give to a pixel and to its neighbours.
int full_support(const MemberWeights& weights);

// How far neighbours can move a support. The bound keeps thin structures that most members see.
inline int most_shift(int full_support) { return full_support * 3 / 16; }
inline int most_shift(const MemberWeights& weights) { return most_shift(full_support(weights)); }

// The Jaccard index in fixed point. Empty against empty is 1.
int64_t fixed_jaccard(uint64_t both, uint64_t one_area, uint64_t other_area);

// What it costs to cut at `level`, in the units of fixed_jaccard().
int64_t level_penalty(int level, bool is_soft);

// `sums` are those of sum_regions() for the whole image, with hard scoring. Priors are positive.
// Where members may abstain, `meet` is [member][member]: whether both speak at some pixel.
MemberWeights weigh_members(const uint64_t* sums, const uint8_t* meet,
                            const std::vector<double>& priors, bool is_soft);

}  // namespace tv
