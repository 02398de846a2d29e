// Code images, which describe the texture at each pixel by a byte, and their histograms.
#pragma once

#include <cstdint>
#include <vector>

#include "base/parallel.hpp"
#include "texture/planes.hpp"

namespace tv {

// Code images whose histograms are laid end to end. A code past its last bin counts as that.
struct Codes {
  Codes(Planes<const uint8_t> planes, const std::vector<int>& bins, PixelMask mask);

  int total_bins() const { return first_bin.back(); }
  uint8_t last_code(ptrdiff_t plane) const {
    return uint8_t(first_bin[plane + 1] - first_bin[plane] - 1);
  }

  Planes<const uint8_t> planes;
  PixelMask mask;
  std::vector<int> first_bin;
};

// Maps low..high onto the bins, and clips what lies beyond. NaN gets bin 0.
template <class T>
void stretch(const T* values, ptrdiff_t count, double low, double high, int bins, int threads,
             uint8_t* out) {
  constexpr ptrdiff_t piece = 1 << 16;
  // Halved so that no difference overflows. Rounding a little off centre keeps the same picture
  // in the same bins whether it comes as integers or as floats.
  const double range = high / 2 > low / 2 ? high / 2 - low / 2 : 1;
  const auto bin_of = [=](double value) {
    const double clipped = value > low ? (value < high ? value : high) : low;
    return uint8_t(int((clipped / 2 - low / 2) / range * (bins - 1) + 0.501));
  };
  uint8_t of_byte[256];
  for (int byte = 0; byte < 256; ++byte) of_byte[byte] = bin_of(byte);
  parallel_for(divide_up(count, piece), threads, [&](ptrdiff_t task, int) {
    std::transform(values + task * piece, values + std::min(count, (task + 1) * piece),
                   out + task * piece, [&of_byte, bin_of](T value) {
                     if constexpr (sizeof(T) == 1) return of_byte[value];
                     return bin_of(double(value));
                   });
  });
}

// How far each code looks along one axis.
struct Lags {
  int nearer, further, pattern;
};

// The pairs of axes that are both longer than one pixel: one in an image, three in a volume.
std::vector<std::array<int, 2>> code_sections(PerAxis<ptrdiff_t> shape);

// From the grey values in plane 0, fills three more planes for each section: the differences at
// the near and the far lag (64 bins each), and the binary pattern (256 bins).
void fill_texture_codes(Planes<uint8_t> codes, PixelMask mask, PerAxis<Lags> lags, int threads);

// Boxes are cut at the image's edge.
struct Corners {
  PerAxis<int64_t> start, stop;
};

// Fills out[box][bin].
void box_histograms(const Codes& codes, const std::vector<Corners>& boxes, int threads,
                    uint32_t* out);

}  // namespace tv
