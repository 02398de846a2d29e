#include "texture/divergence.hpp"

#include <limits>
#include <memory>
#include <stdexcept>

#include "base/parallel.hpp"
#include "simd/texture_kernels.hpp"

namespace tv {
namespace {

constexpr ptrdiff_t lattice_rows_per_tile = 16, lattice_columns_per_tile = 512;

// Aligned so that each step of the window reads one cache line.
struct alignas(64) Lanes {
  int32_t values[model_lanes];
};

// A footprint's offsets in a tile that is laid out as [row][plane][column].
class Window {
 public:
  Window(Planes<const bool> footprint, ptrdiff_t planes, ptrdiff_t pitch) {
    for (ptrdiff_t y = 0; y < footprint.height; ++y) {
      // As bytes, because NumPy takes any but zero for true.
      const auto* inside = reinterpret_cast<const uint8_t*>(footprint.row(0, y));
      for (ptrdiff_t x = 0; x < footprint.width; ++x) {
        // Planes come innermost, as their bins never wait for one another.
        for (ptrdiff_t plane = 0; inside[x] && plane < planes; ++plane) {
          const auto offset = int32_t((y * planes + plane) * pitch + x);
          all_.push_back(offset);
          if (x == 0 || !inside[x - 1]) leaving_.push_back(offset);
          if (x + 1 == footprint.width || !inside[x + 1]) entering_.push_back(offset + 1);
        }
      }
    }
    if (all_.empty()) throw std::invalid_argument("the footprint is empty");
  }

  WindowOffsets offsets() const {
    return {all_.data(), int(all_.size()), leaving_.data(), entering_.data(), int(leaving_.size())};
  }

 private:
  std::vector<int32_t> all_, leaving_, entering_;
};

void tabulate(const Codes& codes, const float* models, int lanes, int window_size, int threads,
              Lanes* steps) {
  const ptrdiff_t bins = codes.total_bins();
  parallel_for(bins, threads, [&](ptrdiff_t bin, int) {
    float shares[model_lanes] = {};
    for (int lane = 0; lane < lanes; ++lane) shares[lane] = models[lane * bins + bin];
    texture_kernels().divergence_steps(shares, window_size, 1.f / float(codes.planes.count),
                                       steps[bin * (window_size | 1)].values);
  });
}

}  // namespace

void window_divergence(const Codes& codes, Planes<const bool> footprint, const float* models,
                       const std::vector<int>& objects, int stride, int threads,
                       Planes<float> out) {
  const Planes<const uint8_t>& image = codes.planes;
  const ptrdiff_t bins = codes.total_bins();
  const ptrdiff_t tile_columns = std::min(lattice_columns_per_tile, out.width);
  const ptrdiff_t pitch = (tile_columns - 1) * stride + footprint.width;
  const ptrdiff_t padded_width = (out.width - 1) * stride + footprint.width;
  const Window window(footprint, image.count, pitch);
  const WindowOffsets offsets = window.offsets();
  const int window_size = int(offsets.size / image.count);
  // An odd spacing spreads the bins' low counts, which are the busy ones, over the cache sets.
  const ptrdiff_t spacing = window_size | 1;
  const std::unique_ptr<Lanes[]> steps(new Lanes[bins * spacing]);
  std::fill(out.data, out.row(out.count, 0), std::numeric_limits<float>::infinity());

  for (size_t first = 0; first < objects.size(); first += model_lanes) {
    const int lanes = int(std::min<size_t>(model_lanes, objects.size() - first));
    tabulate(codes, models + first * bins, lanes, window_size, threads, steps.get());
    const ptrdiff_t tiles_across = divide_up(out.width, tile_columns);
    const ptrdiff_t tiles = tiles_across * divide_up(out.height, lattice_rows_per_tile);
    parallel_for(tiles, threads, [&](ptrdiff_t task, int) {
      const ptrdiff_t top = task / tiles_across * lattice_rows_per_tile;
      const ptrdiff_t left = task % tiles_across * tile_columns;
      const ptrdiff_t rows = std::min(lattice_rows_per_tile, out.height - top);
      const ptrdiff_t columns = std::min(tile_columns, out.width - left);
      const ptrdiff_t tile_height = (rows - 1) * stride + footprint.height;
      const ptrdiff_t begin = left * stride, end = std::min(begin + pitch, padded_width);
      std::vector<uint16_t> tile(tile_height * image.count * pitch);
      for (ptrdiff_t y = 0; y < tile_height; ++y) {
        const ptrdiff_t source = mirror(top * stride + y - footprint.height / 2, image.height);
        for (ptrdiff_t plane = 0; plane < image.count; ++plane) {
          copy_mirrored(image.row(plane, source), image.width, begin - footprint.width / 2,
                        end - begin, uint16_t(codes.first_bin[plane]),
                        &tile[(y * image.count + plane) * pitch]);
        }
      }
      std::vector<uint32_t> cursors(bins);
      std::vector<Lanes> sums(columns);
      for (ptrdiff_t y = 0; y < rows; ++y) {
        checkpoint();
        for (ptrdiff_t bin = 0; bin < bins; ++bin) {
          cursors[bin] = uint32_t(bin * spacing * model_lanes);
        }
        texture_kernels().slide_window(&tile[y * stride * image.count * pitch], offsets,
                                       steps[0].values, cursors.data(), columns, stride,
                                       sums[0].values);
        for (int lane = 0; lane < lanes; ++lane) {
          float* least = out.row(objects[first + lane], top + y) + left;
          for (ptrdiff_t x = 0; x < columns; ++x) {
            least[x] =
                std::min(least[x], float(std::max(sums[x].values[lane], 0)) / divergence_unit);
          }
        }
      }
    });
  }
}

void fill_from_lattice(Planes<const float> lattice, int stride, int threads, Planes<uint16_t> out) {
  constexpr ptrdiff_t band = 32;
  const ptrdiff_t bands = divide_up(lattice.height, band);
  parallel_for(out.count * bands, threads, [&](ptrdiff_t task, int) {
    const ptrdiff_t plane = task / bands, top = task % bands * band;
    std::vector<float> above(lattice.width * stride), below(above.size());
    const auto widen = [&](ptrdiff_t row, std::vector<float>& wide) {
      const float* values = lattice.row(plane, std::min(row, lattice.height - 1));
      for (int phase = 0; phase < stride; ++phase) {
        const float share = float(phase) / float(stride);
        for (ptrdiff_t x = 0; x + 1 < lattice.width; ++x) {
          wide[x * stride + phase] = values[x] + share * (values[x + 1] - values[x]);
        }
      }
      wide[(lattice.width - 1) * stride] = values[lattice.width - 1];
    };
    widen(top, below);
    for (ptrdiff_t row = top; row < std::min(top + band, lattice.height); ++row) {
      above.swap(below);
      widen(row + 1, below);
      for (int phase = 0; phase < stride && row * stride + phase < out.height; ++phase) {
        texture_kernels().blend_rows(above.data(), below.data(), float(phase) / float(stride),
                                     out.width, out.row(plane, row * stride + phase));
      }
    }
  });
}

}  // namespace tv
