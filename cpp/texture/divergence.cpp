#include "texture/divergence.hpp"

#include <cmath>
#include <stdexcept>

#include "base/buffer.hpp"
#include "base/parallel.hpp"
#include "simd/texture_kernels.hpp"

namespace tv {
namespace {

constexpr ptrdiff_t lattice_rows_per_tile = 4, lattice_columns_per_tile = 512;
constexpr size_t max_window_size = 4096;

// A tile holds the bin numbers under some rows of windows, as [row][slice][plane][column].
struct TileLayout {
  ptrdiff_t slices, planes, pitch;

  ptrdiff_t at(ptrdiff_t y, ptrdiff_t z, ptrdiff_t plane) const {
    return ((y * slices + z) * planes + plane) * pitch;
  }
};

// A footprint's offsets in a tile.
class Window {
 public:
  Window(PixelMask footprint, TileLayout tile) {
    for (ptrdiff_t line = 0; line < footprint.depth * footprint.height; ++line) {
      const ptrdiff_t z = line % footprint.depth, y = line / footprint.depth;
      const uint8_t* inside = footprint.row(0, z, y);
      for (ptrdiff_t x = 0; x < footprint.width; ++x) {
        // Planes come innermost, as their bins never wait for one another.
        for (ptrdiff_t plane = 0; inside[x] && plane < tile.planes; ++plane) {
          const ptrdiff_t offset = tile.at(y, z, plane) + x;
          if (offset >= INT32_MAX) throw std::invalid_argument("the footprint is too big");
          all_.push_back(int32_t(offset));
          if (x == 0 || !inside[x - 1]) leaving_.push_back(int32_t(offset));
          if (x + 1 == footprint.width || !inside[x + 1]) entering_.push_back(int32_t(offset + 1));
        }
      }
    }
    if (all_.empty() || all_.size() > max_window_size * tile.planes) {
      throw std::invalid_argument("the footprint is empty or too big");
    }
  }

  WindowOffsets offsets() const {
    return {all_.data(), int(all_.size()), leaving_.data(), entering_.data(), int(leaving_.size())};
  }

 private:
  std::vector<int32_t> all_, leaving_, entering_;
};

// How each bin's term grows with its count, for some models at once. After the codes' bins comes
// one for each plane that takes the pixels outside the mask, and adds nothing.
class Terms {
 public:
  Terms(const Codes& codes, int window_size)
      : codes_(codes),
        window_size_(window_size),
        bins_(codes.total_bins() + codes.planes.count),
        steps_(start_of(bins_)) {
    std::fill(&steps_[start_of(codes.total_bins())], steps_.data() + start_of(bins_), 0);
  }

  void tabulate(const float* models, int lanes, int threads) {
    const ptrdiff_t bins = codes_.total_bins();
    parallel_for(bins, threads, [&](ptrdiff_t bin, int) {
      float shares[model_lanes] = {};
      for (int lane = 0; lane < lanes; ++lane) shares[lane] = models[lane * bins + bin];
      texture_kernels().divergence_steps(shares, window_size_, 1.f / float(codes_.planes.count),
                                         &steps_[start_of(bin)]);
    });
  }

  const int32_t* steps() const { return steps_.data(); }

  void rewind(std::vector<uint32_t>& cursors) const {
    cursors.resize(bins_);
    for (ptrdiff_t bin = 0; bin < bins_; ++bin) cursors[bin] = uint32_t(start_of(bin));
  }

  // The share of a window that lies in the mask, from the cursor of the first bin for the rest.
  float share_inside(uint32_t cursor) const {
    const auto outside = (cursor - start_of(codes_.total_bins())) / model_lanes;
    return float(window_size_ - outside) / float(window_size_);
  }

 private:
  // An odd spacing spreads the bins' low counts, which are the busy ones, over the cache sets.
  ptrdiff_t start_of(ptrdiff_t bin) const { return bin * (window_size_ | 1) * model_lanes; }

  const Codes& codes_;
  int window_size_;
  ptrdiff_t bins_;
  Buffer<int32_t> steps_;
};

// Copies a box of the mirrored codes.
void fill_tile(const Codes& codes, TileLayout layout, PerAxis<ptrdiff_t> corner, ptrdiff_t rows,
               ptrdiff_t columns, uint16_t* tile) {
  const Planes<const uint8_t>& image = codes.planes;
  for (ptrdiff_t line = 0; line < rows * layout.slices; ++line) {
    const ptrdiff_t slice = line % layout.slices, row = line / layout.slices;
    const ptrdiff_t z = mirror(corner[0] + slice, image.depth);
    const ptrdiff_t y = mirror(corner[1] + row, image.height);
    for (ptrdiff_t plane = 0; plane < image.count; ++plane) {
      uint16_t* out = tile + layout.at(row, slice, plane);
      const auto bin = [values = image.row(plane, z, y), first = codes.first_bin[plane],
                        last = codes.last_code(plane)](ptrdiff_t x) {
        return uint16_t(first + std::min(uint8_t{values[x]}, uint8_t{last}));
      };
      if (!codes.mask.data) {
        fill_mirrored(image.width, corner[2], columns, out, bin);
        continue;
      }
      const uint8_t* inside = codes.mask.row(0, z, y);
      const auto elsewhere = uint16_t(codes.total_bins() + plane);
      fill_mirrored(image.width, corner[2], columns, out, [=](ptrdiff_t x) {
        const uint16_t own = bin(x);
        return inside[x] ? own : elsewhere;
      });
    }
  }
}

// The sum of the terms treats a window's shares as they are. If they add up to `inside` and not
// to 1, this gives the divergence of the scaled shares.
float divergence_of(int32_t sum, float inside) {
  const float terms = float(sum) / divergence_unit;
  if (inside == 0) return 0;
  return std::max(inside == 1 ? terms : terms / inside - std::log(inside), 0.f);
}

}  // namespace

void window_divergence(const Codes& codes, PixelMask footprint, const float* models,
                       const std::vector<int>& objects, PerAxis<int> strides, int threads,
                       Planes<float> out) {
  const ptrdiff_t tile_columns = std::min(lattice_columns_per_tile, out.width);
  const ptrdiff_t across = divide_up(out.width, tile_columns);
  const ptrdiff_t down = divide_up(out.height, lattice_rows_per_tile);
  const TileLayout layout{footprint.depth, codes.planes.count,
                          (tile_columns - 1) * strides[2] + footprint.width};
  const Window window(footprint, layout);
  const WindowOffsets offsets = window.offsets();
  Terms terms(codes, int(offsets.size / layout.planes));
  std::vector<Buffer<uint16_t>> tiles(std::max(threads, 1));

  for (size_t first = 0; first < objects.size(); first += model_lanes) {
    const int lanes = int(std::min<size_t>(model_lanes, objects.size() - first));
    terms.tabulate(models + first * codes.total_bins(), lanes, threads);
    parallel_for(out.depth * down * across, threads, [&](ptrdiff_t task, int worker) {
      const ptrdiff_t z = task / across / down, top = task / across % down * lattice_rows_per_tile;
      const ptrdiff_t left = task % across * tile_columns;
      const ptrdiff_t rows = std::min(lattice_rows_per_tile, out.height - top);
      const ptrdiff_t columns = std::min(tile_columns, out.width - left);
      const ptrdiff_t tile_height = (rows - 1) * strides[1] + footprint.height;
      uint16_t* tile = tiles[worker].reserve(layout.at(tile_height, 0, 0));
      fill_tile(codes, layout,
                {z * strides[0] - footprint.depth / 2, top * strides[1] - footprint.height / 2,
                 left * strides[2] - footprint.width / 2},
                tile_height, (columns - 1) * strides[2] + footprint.width, tile);
      std::vector<uint32_t> cursors, outside(columns);
      const Buffer<int32_t> sums(columns * model_lanes);
      for (ptrdiff_t y = 0; y < rows; ++y) {
        checkpoint();
        terms.rewind(cursors);
        texture_kernels().slide_window(tile + layout.at(y * strides[1], 0, 0), offsets,
                                       terms.steps(), cursors.data(), columns, strides[2],
                                       sums.data(), codes.total_bins(), outside.data());
        for (ptrdiff_t x = 0; x < columns; ++x) {
          const float inside = terms.share_inside(outside[x]);
          for (int lane = 0; lane < lanes; ++lane) {
            const size_t model = first + lane;
            const bool is_further = model > 0 && objects[model] == objects[model - 1];
            const float found = divergence_of(sums[x * model_lanes + lane], inside);
            float& least = out.row(objects[model], z, top + y)[left + x];
            least = is_further ? std::min(least, found) : found;
          }
        }
      }
    });
  }
}

}  // namespace tv
