// The hot loops of texture segmentation.
#pragma once

#include <cstddef>
#include <cstdint>

#include "simd/dispatch.hpp"

namespace tv {

// A sliding window is compared with this many texture models at once.
constexpr int model_lanes = 16;
// Divergences are summed as integers, so that no error builds up along a row.
constexpr float divergence_unit = 1 << 22;
// How far a texture code looks from its pixel.
constexpr int code_reach = 3;
constexpr int pattern_bits = 8;

// A footprint as offsets from the window's origin.
struct WindowOffsets {
  const int32_t* all;
  int size;
  // What the window drops and gains when its origin moves on by one; equally many.
  const int32_t* leaving;
  const int32_t* entering;
  int changes;
};

struct TextureKernels {
  // Both take the rows of the pixels' neighbours.
  void (*difference_row)(const uint8_t* grey, const uint8_t* right, const uint8_t* down,
                         std::ptrdiff_t width, uint8_t* out);
  void (*pattern_row)(const uint8_t* grey, const uint8_t* const* ring, std::ptrdiff_t width,
                      uint8_t* out);
  // steps[count][lane]: how one bin's term of the skew divergence grows from count to count + 1.
  void (*divergence_steps)(const float* model, int window_size, float weight, int32_t* steps);
  // Slides along a row of bin numbers, and writes sums[sample][lane] at every `stride`th pixel.
  // cursors[bin] starts at the bin's place in `steps`. That of the `watched` bin goes to `seen`.
  void (*slide_window)(const uint16_t* bins, const WindowOffsets& window, const int32_t* steps,
                       uint32_t* cursors, std::ptrdiff_t samples, int stride, int32_t* sums,
                       int watched, uint32_t* seen);
  // out = above + share * (below - above), rounded.
  void (*blend_rows)(const float* above, const float* below, float share, std::ptrdiff_t width,
                     uint16_t* out);
  // out[row * pitch + lane] = the sum of rows[row][k] * weights[k][lane], for so many `lanes` of
  // the model_lanes that `weights` has.
  void (*weigh_rows)(const float* rows, std::ptrdiff_t count, std::ptrdiff_t width,
                     const float* weights, int lanes, float* out, std::ptrdiff_t pitch);
  // sums[labels[row]] += rows[row].
  void (*add_rows)(const float* rows, std::ptrdiff_t count, std::ptrdiff_t width, const int* labels,
                   float* sums);
};

TV_DECLARE_KERNELS(TextureKernels, texture_kernels)

}  // namespace tv
