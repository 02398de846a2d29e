// Blocks of gathered pixels to the numbers that are scored and voted on.
#pragma once

#include "simd/blocks.hpp"
#include "simd/dispatch.hpp"

namespace tv {

enum class Coding { bits, labels, probabilities };

// What a gathered block holds. Probabilities are ordered by member, then class.
struct BlockFormat {
  Coding coding;
  Dtype dtype;
  int members;
  int classes;           // 1 but for per-class probabilities
  uint64_t cutoff_bits;  // the least probability that is foreground
};

constexpr int full_mass = 65535;

struct Ramp {
  double low, high;
};

struct DecodeKernels {
  // Each member's own label. True if ids past 32 bits made it give their ranks at each pixel,
  // which keep order, equality and zero.
  bool (*labels)(const BlockFormat& format, const void* block, int32_t* labels);
  // Probabilities are stored as multiples of 1 / `one`.
  void (*masses)(const void* block, Dtype dtype, int members, double one, Ramp ramp,
                 int32_t* masses);
  void (*doubles)(const void* block, Dtype dtype, int depth, double* values);
};

TV_DECLARE_KERNELS(DecodeKernels, decode_kernels)

// The definition of the scored mass.
static inline double mass_of(double probability, Ramp ramp) {
  const double share = (probability - ramp.low) / (ramp.high - ramp.low);
  return (full_mass * (share < 0 ? 0 : share > 1 ? 1 : share) + 0x1p52) - 0x1p52;
}

}  // namespace tv
