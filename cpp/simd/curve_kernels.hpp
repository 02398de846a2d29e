// A recipe's calibration curves.
#pragma once

#include "base/dtype.hpp"
#include "simd/dispatch.hpp"

namespace tv {

struct CurveKernels {
  // total += the rise from knots[0] to the value, with slopes[j] from knots[j] to knots[j + 1].
  void (*add_rise)(const float* values, Index length, const float* knots, const float* slopes,
                   Index pieces, float* total);
};

TV_DECLARE_KERNELS(CurveKernels, curve_kernels)

}  // namespace tv
