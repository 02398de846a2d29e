#include "simd/texture_kernels.hpp"

#include <cstring>

namespace tv {
namespace {

using std::ptrdiff_t;

inline uint8_t difference_class(int16_t t) {
  return uint8_t((t >= -48) + (t >= -16) + (t >= -4) + (t >= 1) + (t >= 5) + (t >= 17) + (t >= 49));
}

void difference_row(const uint8_t* grey, const uint8_t* right, const uint8_t* down, ptrdiff_t width,
                    uint8_t* __restrict out) {
  for (ptrdiff_t x = 0; x < width; ++x) {
    out[x] = uint8_t(8 * difference_class(int16_t(right[x] - grey[x])) +
                     difference_class(int16_t(down[x] - grey[x])));
  }
}

void pattern_row(const uint8_t* grey, const uint8_t* const* ring, ptrdiff_t width,
                 uint8_t* __restrict out) {
  const uint8_t *a = ring[0], *b = ring[1], *c = ring[2], *d = ring[3];
  const uint8_t *e = ring[4], *f = ring[5], *g = ring[6], *h = ring[7];
#pragma omp simd
  for (ptrdiff_t x = 0; x < width; ++x) {
    const uint8_t own = grey[x];
    out[x] = uint8_t((a[x] > own ? 1 : 0) | (b[x] > own ? 2 : 0) | (c[x] > own ? 4 : 0) |
                     (d[x] > own ? 8 : 0) | (e[x] > own ? 16 : 0) | (f[x] > own ? 32 : 0) |
                     (g[x] > own ? 64 : 0) | (h[x] > own ? 128 : 0));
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
                  int stride, int32_t* __restrict sums, int watched, uint32_t* __restrict seen) {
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
    seen[sample] = cursors[watched];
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

// Several rows at once, so that one's additions do not wait for those before.
template <int Rows>
void weigh_block(const float* __restrict rows, ptrdiff_t width, const float* __restrict weights,
                 int lanes, float* __restrict out, ptrdiff_t pitch) {
  float sums[Rows][model_lanes] = {};
  for (ptrdiff_t k = 0; k < width; ++k, weights += model_lanes) {
#pragma GCC unroll 4
    for (int row = 0; row < Rows; ++row) {
      const float value = rows[row * width + k];
#pragma omp simd
      for (int lane = 0; lane < model_lanes; ++lane) sums[row][lane] += value * weights[lane];
    }
  }
  for (int row = 0; row < Rows; ++row) {
    for (int lane = 0; lane < lanes; ++lane) out[row * pitch + lane] = sums[row][lane];
  }
}

void weigh_rows(const float* rows, ptrdiff_t count, ptrdiff_t width, const float* weights,
                int lanes, float* out, ptrdiff_t pitch) {
  ptrdiff_t row = 0;
  for (; row + 4 <= count; row += 4) {
    weigh_block<4>(rows + row * width, width, weights, lanes, out + row * pitch, pitch);
  }
  for (; row < count; ++row) {
    weigh_block<1>(rows + row * width, width, weights, lanes, out + row * pitch, pitch);
  }
}

void add_rows(const float* __restrict rows, ptrdiff_t count, ptrdiff_t width, const int* labels,
              float* __restrict sums) {
  for (ptrdiff_t row = 0; row < count; ++row, rows += width) {
    float* own = sums + labels[row] * width;
    for (ptrdiff_t k = 0; k < width; ++k) own[k] += rows[k];
  }
}

}  // namespace

const TextureKernels TV_ISA::texture_kernels = {
    difference_row, pattern_row, divergence_steps, slide_window, blend_rows, weigh_rows, add_rows};

}  // namespace tv
