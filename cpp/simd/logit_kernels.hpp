// From logits to probabilities.
#pragma once

#include "simd/blocks.hpp"
#include "simd/dispatch.hpp"

namespace tv {

struct LogitKernels {
  // The softmax over `classes` rows of f32 or f64, or the sigmoid of a single one. Rows hold at
  // least a chunk, and no target is a source. A pixel with a NaN gets NaN.
  void (*to_probabilities)(const void* const* logits, int classes, Dtype dtype, int length,
                           char* target, Index row_bytes);
};

TV_DECLARE_KERNELS(LogitKernels, logit_kernels)

}  // namespace tv
