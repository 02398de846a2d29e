#pragma once

#include "fusion/ensemble.hpp"
#include "fusion/regions.hpp"

namespace tv {

// The arithmetic vote, where shares[region][member] is each member's weight. Over the whole image a
// member with no share is not read.
void vote_by_shares(const Ensemble& ensemble, const Regions& regions, const double* shares,
                    const Output& output, int threads);

}  // namespace tv
