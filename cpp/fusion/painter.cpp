#include "fusion/painter.hpp"

namespace tv {
namespace {

template <class T>
T& pixel_of(char* image, const Claim& claim) {
  return *reinterpret_cast<T*>(image + claim.place);
}

// Calls write(winner) for each pixel. Of equals the first wins, which has the higher label.
template <class Write>
void each_winner(const Claim* claim, const Claim* end, const Cuts& cuts, Write write) {
  while (claim < end) {
    // A rank ends in the claim's number, counted down, so the winner is found without a branch.
    const Claim* const first = claim;
    uint64_t best = 0;
    do {
      const uint64_t standing = claim->label == 0 ? 1 : 2 * (claim->level >= cuts.of(claim->label));
      best = std::max(best,
                      standing << 32 | uint64_t(claim->support) << 16 | uint16_t(~(claim - first)));
    } while (!claim++->is_last);
    write(first[uint16_t(~best)]);
  }
}

void paint_labels(const Claim* begin, const Claim* end, double full, const Cuts& cuts,
                  const Output& output) {
  char* const image = output.array.data;
  if (output.product == Product::probability) {
    return each_winner(begin, end, cuts, [=](const Claim& winner) {
      pixel_of<float>(image, winner) = float(winner.support / (full - winner.withheld));
    });
  }
  with_bits(output.array.dtype, [&](auto type) {
    using T = decltype(type);
    each_winner(begin, end, cuts,
                [=](const Claim& winner) { pixel_of<T>(image, winner) = T(winner.label); });
  });
}

// The output already holds the members' mean.
template <class T>
void paint_probabilities(const Claim* claim, const Claim* end, int cut, char* image) {
  for (; claim < end; ++claim) {
    T& pixel = pixel_of<T>(image, *claim);
    pixel = on_side_of_half(pixel, claim->level >= cut);
  }
}

}  // namespace

void paint_claims(const Claim* begin, const Claim* end, const Ensemble& ensemble,
                  const MemberWeights& weights, const Cuts& cuts, const Output& output) {
  if (ensemble.kind == Kind::labels || ensemble.kind == Kind::classes) {
    return paint_labels(begin, end, full_support(weights), cuts, output);
  }
  const int cut = cuts.of(1);
  char* const image = output.array.data;
  if (ensemble.kind == Kind::binary && output.product == Product::probability) {
    const double full = full_support(weights);
    for (const Claim* claim = begin; claim < end; ++claim) {
      const double share = claim->support / (full - claim->withheld);
      pixel_of<float>(image, *claim) = float(share);
    }
  }
  if (output.array.dtype == Dtype::f32) return paint_probabilities<float>(begin, end, cut, image);
  if (output.array.dtype == Dtype::f64) return paint_probabilities<double>(begin, end, cut, image);
  with_bits(output.array.dtype, [&](auto type) {
    const auto on = decltype(type)(uint16_t(output.on));
    for (const Claim* claim = begin; claim < end; ++claim) {
      pixel_of<decltype(type)>(image, *claim) = claim->level >= cut ? on : 0;
    }
  });
}

}  // namespace tv
