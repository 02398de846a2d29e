// Rows of one element type to rows of another.
#pragma once

#include "simd/blocks.hpp"
#include "simd/dispatch.hpp"

namespace tv {

// The first five take rows of at least a chunk. Those that return bool say whether every value was
// as described.
struct ConvertKernels {
  void (*widen_halves)(const uint16_t* halves, int length, float* target);
  // Non-zero becomes 1. Values are 0 or `on`; with on = 0, anything but NaN.
  bool (*to_flags)(const void* source, Dtype from, int length, double on, uint8_t* target);
  // Floats are whole numbers that `to` holds.
  bool (*to_labels)(const void* source, Dtype from, int length, Dtype to, void* target);
  // Divides by `one` into f32 or f64, and turns -0 into 0.
  void (*to_floats)(const void* source, Dtype from, int length, double one, Dtype to, void* target);
  // Moves floats that are at most `slack` outside [0, 1] to its ends, in place.
  void (*clip)(void* values, Dtype dtype, int length, double slack);
  // target = count * step, in the type `to`.
  void (*scale_counts)(const uint8_t* counts, int length, double step, Dtype to, void* target);
};

TV_DECLARE_KERNELS(ConvertKernels, convert_kernels)

}  // namespace tv
