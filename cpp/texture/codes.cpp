#include "texture/codes.hpp"

#include <stdexcept>

#include "simd/texture_kernels.hpp"

namespace tv {
namespace {

// Some rows of one slice, with all that lies within code_reach of them.
class Band {
 public:
  Band(Planes<const uint8_t> grey, PixelMask mask, ptrdiff_t z, ptrdiff_t top, ptrdiff_t rows)
      : width_(grey.width), slices_around_(grey.depth > 1 ? code_reach : 0) {
    const ptrdiff_t pitch = width_ + 2 * code_reach, height = rows + 2 * code_reach;
    steps_ = {height * pitch, pitch, 1};
    const auto padded = [&](Planes<const uint8_t> image) {
      std::vector<uint8_t> copy((2 * slices_around_ + 1) * steps_[0]);
      for (ptrdiff_t line = 0; line * pitch < ptrdiff_t(copy.size()); ++line) {
        const uint8_t* row = image.row(0, mirror(z + line / height - slices_around_, image.depth),
                                       mirror(top + line % height - code_reach, image.height));
        fill_mirrored(width_, -code_reach, pitch, &copy[line * pitch],
                      [row](ptrdiff_t x) { return row[x]; });
      }
      return copy;
    };
    grey_ = padded(grey);
    if (mask.data) inside_ = padded(mask);
  }

  ptrdiff_t step(int axis) const { return steps_[axis]; }
  const uint8_t* row(ptrdiff_t y) const { return &grey_[start_of(y)]; }

  // The neighbours of a row's pixels. One outside the mask is replaced, in `spare`, by the
  // opposite neighbour or else by the pixel, so that what lies outside changes no code.
  const uint8_t* neighbours(ptrdiff_t y, ptrdiff_t offset, uint8_t* __restrict spare) const {
    const uint8_t* grey = row(y);
    if (inside_.empty()) return grey + offset;
    const uint8_t* inside = &inside_[start_of(y)];
    for (ptrdiff_t x = 0, width = width_; x < width; ++x) {
      const uint8_t ahead = grey[x + offset], behind = grey[x - offset], own = grey[x];
      const uint8_t stand_in = inside[x - offset] ? behind : own;
      spare[x] = inside[x + offset] ? ahead : stand_in;
    }
    return spare;
  }

 private:
  ptrdiff_t start_of(ptrdiff_t y) const {
    return slices_around_ * steps_[0] + (y + code_reach) * steps_[1] + code_reach;
  }

  ptrdiff_t width_, slices_around_;
  PerAxis<ptrdiff_t> steps_;
  std::vector<uint8_t> grey_, inside_;
};

Corners cut_to(PerAxis<ptrdiff_t> shape, Corners box) {
  for (int axis = 0; axis < 3; ++axis) {
    box.start[axis] = std::clamp<int64_t>(box.start[axis], 0, shape[axis]);
    box.stop[axis] = std::clamp<int64_t>(box.stop[axis], 0, shape[axis]);
  }
  return box;
}

void count_slice(const Codes& codes, const Corners box, ptrdiff_t z, uint32_t* histogram) {
  const Planes<const uint8_t> image = codes.planes;
  for (ptrdiff_t plane = 0; plane < image.count; ++plane) {
    uint32_t* counts = histogram + codes.first_bin[plane];
    const uint8_t last = codes.last_code(plane);
    for (ptrdiff_t y = box.start[1]; y < box.stop[1]; ++y) {
      const uint8_t* values = image.row(plane, z, y);
      const uint8_t* inside = codes.mask.data ? codes.mask.row(0, z, y) : nullptr;
      for (ptrdiff_t x = box.start[2]; x < box.stop[2]; ++x) {
        counts[std::min(values[x], last)] += !inside || inside[x];
      }
    }
  }
}

}  // namespace

Codes::Codes(Planes<const uint8_t> planes, const std::vector<int>& bins, PixelMask mask)
    : planes(planes), mask(mask), first_bin{0} {
  const auto fits_a_byte = [](int count) { return count >= 1 && count <= 256; };
  if (ptrdiff_t(bins.size()) != planes.count || planes.count > 64 ||
      !std::all_of(bins.begin(), bins.end(), fits_a_byte)) {
    throw std::invalid_argument("each of at most 64 code images needs a number of bins, 1 to 256");
  }
  for (const int count : bins) first_bin.push_back(first_bin.back() + count);
}

std::vector<std::array<int, 2>> code_sections(PerAxis<ptrdiff_t> shape) {
  std::vector<std::array<int, 2>> sections;
  for (const auto axes : {std::array{1, 2}, std::array{0, 2}, std::array{0, 1}}) {
    if (shape[axes[0]] > 1 && shape[axes[1]] > 1) sections.push_back(axes);
  }
  return sections;
}

void fill_texture_codes(Planes<uint8_t> codes, PixelMask mask, PerAxis<Lags> lags, int threads) {
  constexpr ptrdiff_t rows_per_band = 32;
  const Planes<const uint8_t> grey{codes.data, 1, codes.depth, codes.height, codes.width};
  const auto sections = code_sections(codes.shape());
  const ptrdiff_t bands = divide_up(codes.height, rows_per_band), width = codes.width;
  parallel_for(codes.depth * bands, threads, [&](ptrdiff_t task, int) {
    const ptrdiff_t z = task / bands, top = task % bands * rows_per_band;
    const ptrdiff_t rows = std::min(rows_per_band, codes.height - top);
    const Band band(grey, mask, z, top, rows);
    std::vector<uint8_t> spare(pattern_bits * width);
    for (ptrdiff_t y = 0; y < rows; ++y) {
      ptrdiff_t plane = 1;
      for (const auto [down, right] : sections) {
        for (const auto lag : {&Lags::nearer, &Lags::further}) {
          texture_kernels().difference_row(
              band.row(y), band.neighbours(y, lags[right].*lag * band.step(right), &spare[0]),
              band.neighbours(y, lags[down].*lag * band.step(down), &spare[width]), width,
              codes.row(plane++, z, top + y));
        }
        const uint8_t* ring[pattern_bits];
        for (int bit = 0; bit < pattern_bits; ++bit) {
          const int cell = bit + (bit >= 4);  // of 3 x 3, without the centre
          const ptrdiff_t offset = (cell / 3 - 1) * lags[down].pattern * band.step(down) +
                                   (cell % 3 - 1) * lags[right].pattern * band.step(right);
          ring[bit] = band.neighbours(y, offset, &spare[bit * width]);
        }
        texture_kernels().pattern_row(band.row(y), ring, width, codes.row(plane++, z, top + y));
      }
    }
  });
}

void box_histograms(const Codes& codes, const std::vector<Corners>& boxes, int threads,
                    uint32_t* out) {
  constexpr ptrdiff_t batch = 8;
  const auto count = ptrdiff_t(boxes.size());
  parallel_for(divide_up(count, batch), threads, [&](ptrdiff_t task, int) {
    const ptrdiff_t first = task * batch, past = std::min(count, first + batch);
    std::fill(out + first * codes.total_bins(), out + past * codes.total_bins(), 0);
    // Slice by slice, as boxes that lie side by side share cache lines.
    for (ptrdiff_t slice = 0, open = 1; open; ++slice, checkpoint()) {
      open = 0;
      for (ptrdiff_t number = first; number < past; ++number) {
        const Corners box = cut_to(codes.planes.shape(), boxes[number]);
        if (box.start[0] + slice >= box.stop[0]) continue;
        count_slice(codes, box, box.start[0] + slice, out + number * codes.total_bins());
        ++open;
      }
    }
  });
}

}  // namespace tv
