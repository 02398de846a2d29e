#include "simd/texture_kernels.hpp"

#include <cstring>

namespace tv {
namespace {

using std::ptrdiff_t;

inline uint8_t difference_class(int16_t t) {
  return uint8_t((t >= -48) + (t >= -16) + (t >= -4) + (t >= 1) + (t >= 5) + (t >= 17) + (t >= 49));
}

void difference_row(const uint8_t* __restrict grey, ptrdiff_t right, ptrdiff_t down,
                    ptrdiff_t width, uint8_t* __restrict out) {
  for (ptrdiff_t x = 0; x < width; ++x) {
    out[x] = uint8_t(8 * difference_class(int16_t(grey[x + right] - grey[x])) +
                     difference_class(int16_t(grey[x + down] - grey[x])));
  }
}

void code_row(const uint8_t* __restrict grey, ptrdiff_t pitch, ptrdiff_t width, uint8_t* near,
              uint8_t* far, uint8_t* __restrict pattern) {
  difference_row(grey, 1, pitch, width, near);
  difference_row(grey, 3, 3 * pitch, width, far);
  const uint8_t *up = grey - 2 * pitch, *down = grey + 2 * pitch;
#pragma omp simd
  for (ptrdiff_t x = 0; x < width; ++x) {
    const uint8_t centre = grey[x];
    pattern[x] = uint8_t((up[x - 2] > centre ? 1 : 0) | (up[x] > centre ? 2 : 0) |
                         (up[x + 2] > centre ? 4 : 0) | (grey[x - 2] > centre ? 8 : 0) |
                         (grey[x + 2] > centre ? 16 : 0) | (down[x - 2] > centre ? 32 : 0) |
                         (down[x] > centre ? 64 : 0) | (down[x + 2] > centre ? 128 : 0));
  }
}

// Unlike the library's logarithm, this one vectorises and has the same bits on every machine.
inline float logarithm(float x) {
  constexpr int32_t sqrt_half_bits = 0x3f3504f3;
  int32_t bits;
  std::memcpy(&bits, &x, sizeof bits);
  const int32_t exponent = (bits - sqrt_half_bits) >> 23;
  bits -= exponent * (1 << 23);
  std::memcpy(&x, &bits, sizeof bits);
  const float t = (x - 1) / (x + 1), s = t * t;
  return float(exponent) * 0.69314718f + t * (2 + s * (2.f / 3 + s * (2.f / 5 + s * (2.f / 7))));
}

void divergence_steps(const float* __restrict model, int window_size, float weight,
                      int32_t* __restrict steps) {
  constexpr float alpha = 0.99f, skew = 0.01f;
  int32_t before[model_lanes] = {};
  for (int count = 1; count <= window_size; ++count, steps += model_lanes) {
    const float share = float(count) / float(window_size), scale = share * weight * divergence_unit;
#pragma omp simd
    for (int lane = 0; lane < model_lanes; ++lane) {
      const float exact = -scale * logarithm(alpha / share * model[lane] + skew);
      const int32_t term = int32_t(exact + (exact < 0 ? -0.5f : 0.5f));
      steps[lane] = term - before[lane];
      before[lane] = term;
    }
  }
}

void slide_window(const uint16_t* __restrict bins, const WindowOffsets& window,
                  const int32_t* __restrict steps, uint32_t* __restrict cursors, ptrdiff_t samples,
                  int stride, int32_t* __restrict sums) {
  const int32_t *leaving = window.leaving, *entering = window.entering;
  const int changes = window.changes;
  int32_t sum[model_lanes] = {};
  for (int i = 0; i < window.size; ++i) {
    const int32_t* gained = steps + cursors[bins[window.all[i]]];
    cursors[bins[window.all[i]]] += model_lanes;
    for (int lane = 0; lane < model_lanes; ++lane) sum[lane] += gained[lane];
  }
  const auto exchange = [&](uint16_t out, uint16_t in) {
    const int32_t* lost = steps + (cursors[out] -= model_lanes);
    const int32_t* gained = steps + cursors[in];
    cursors[in] += model_lanes;
#pragma omp simd
    for (int lane = 0; lane < model_lanes; ++lane) sum[lane] += gained[lane] - lost[lane];
  };
  for (ptrdiff_t sample = 0;; sums += model_lanes) {
    for (int lane = 0; lane < model_lanes; ++lane) sums[lane] = sum[lane];
    if (++sample == samples) return;
    for (int move = 0; move < stride; ++move, ++bins) {
      for (int i = 0; i < changes; ++i) exchange(bins[leaving[i]], bins[entering[i]]);
    }
  }
}

void blend_rows(const float* __restrict above, const float* __restrict below, float share,
                ptrdiff_t width, uint16_t* __restrict out) {
  for (ptrdiff_t x = 0; x < width; ++x) {
    out[x] = uint16_t(int32_t(above[x] + share * (below[x] - above[x]) + 0.5f));
  }
}

}  // namespace

const TextureKernels TV_ISA::texture_kernels = {code_row, divergence_steps, slide_window,
                                                blend_rows};

}  // namespace tv
