#include "simd/curve_kernels.hpp"

namespace tv {
namespace {

// Every piece adds its part, which costs less than finding the one that a value lies in.
void add_rise(const float* __restrict values, Index length, const float* knots, const float* slopes,
              Index pieces, float* __restrict total) {
  constexpr Index block = 1024;
  for (Index begin = 0; begin < length; begin += block) {
    const Index end = begin + block < length ? begin + block : length;
    for (Index piece = 0; piece < pieces; ++piece) {
      const float low = knots[piece], high = knots[piece + 1], slope = slopes[piece];
      if (slope == 0) continue;
      for (Index x = begin; x < end; ++x) {
        const float above = values[x] > low ? values[x] : low;
        total[x] += slope * ((above < high ? above : high) - low);
      }
    }
  }
}

}  // namespace

const CurveKernels TV_ISA::curve_kernels = {add_rise};

}  // namespace tv
