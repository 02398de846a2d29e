#pragma once

#include <limits>

#include "fusion/claims.hpp"
#include "fusion/level_counts.hpp"

namespace tv {

// The nearest probability that says what the mask says.
template <class T>
T on_side_of_half(T probability, bool is_foreground) {
  constexpr T half = T(0.5), below_half = half - std::numeric_limits<T>::epsilon() / 4;
  return is_foreground ? std::max(probability, half) : std::min(probability, below_half);
}

// Settles the claims on disputed pixels, and writes the result. [begin, end) holds whole pixels.
//
// A pixel goes to the best supported of the labels that pass their cut. If none does it goes to the
// background, or, where no member votes for that, to the best supported label.
void paint_claims(const Claim* begin, const Claim* end, const Ensemble& ensemble,
                  const MemberWeights& weights, const Cuts& cuts, const Output& output);

}  // namespace tv
