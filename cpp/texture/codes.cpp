#include "texture/codes.hpp"

#include <stdexcept>

#include "base/parallel.hpp"
#include "simd/texture_kernels.hpp"

namespace tv {

Codes::Codes(Planes<const uint8_t> planes, const std::vector<int>& bins)
    : planes(planes), first_bin{0} {
  if (ptrdiff_t(bins.size()) != planes.count || planes.count > 255) {
    throw std::invalid_argument("each of at most 255 code images needs a number of bins");
  }
  for (ptrdiff_t plane = 0; plane < planes.count; ++plane) {
    uint8_t largest = 0;
    if (bins[plane] < 256) {
      std::for_each(planes.row(plane, 0), planes.row(plane + 1, 0),
                    [&](uint8_t code) { largest = std::max(largest, code); });
    }
    if (bins[plane] > 256 || largest >= bins[plane]) {
      throw std::invalid_argument("a code lies outside its histogram");
    }
    first_bin.push_back(first_bin.back() + bins[plane]);
  }
}

void fill_texture_codes(Planes<uint8_t> codes, int threads) {
  constexpr ptrdiff_t band = 64;
  const ptrdiff_t pitch = codes.width + 2 * code_reach;
  parallel_for(divide_up(codes.height, band), threads, [&](ptrdiff_t task, int) {
    const ptrdiff_t top = task * band, rows = std::min(band, codes.height - top);
    std::vector<uint8_t> padded((rows + 2 * code_reach) * pitch);
    for (ptrdiff_t y = 0; y < rows + 2 * code_reach; ++y) {
      copy_mirrored(codes.row(0, mirror(top + y - code_reach, codes.height)), codes.width,
                    -code_reach, pitch, uint8_t{0}, &padded[y * pitch]);
    }
    for (ptrdiff_t y = 0; y < rows; ++y) {
      texture_kernels().code_row(&padded[(y + code_reach) * pitch + code_reach], pitch, codes.width,
                                 codes.row(1, top + y), codes.row(2, top + y),
                                 codes.row(3, top + y));
    }
  });
}

void box_histograms(const Codes& codes, const int64_t* boxes, ptrdiff_t count, int threads,
                    uint32_t* out) {
  constexpr ptrdiff_t batch = 32;
  const Planes<const uint8_t>& image = codes.planes;
  parallel_for(divide_up(count, batch), threads, [&](ptrdiff_t task, int) {
    for (ptrdiff_t box = task * batch; box < std::min(count, (task + 1) * batch); ++box) {
      const auto edge = [&](int side) {
        return std::clamp<int64_t>(boxes[4 * box + side], 0, side % 2 ? image.width : image.height);
      };
      const ptrdiff_t top = edge(0), left = edge(1), bottom = edge(2), right = edge(3);
      uint32_t* histogram = out + box * codes.total_bins();
      std::fill_n(histogram, codes.total_bins(), 0);
      for (ptrdiff_t y = top; y < bottom; ++y) {
        for (ptrdiff_t plane = 0; plane < image.count; ++plane) {
          const uint8_t* values = image.row(plane, y);
          uint32_t* counts = histogram + codes.first_bin[plane];
          for (ptrdiff_t x = left; x < right; ++x) ++counts[values[x]];
        }
      }
    }
  });
}

}  // namespace tv
