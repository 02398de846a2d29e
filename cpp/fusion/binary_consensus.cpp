#include "fusion/binary_consensus.hpp"

#include <cstring>
#include <optional>

#include "base/segments.hpp"
#include "fusion/bit_bands.hpp"
#include "fusion/painter.hpp"
#include "simd/consensus_kernels.hpp"
#include "simd/convert_kernels.hpp"

namespace tv {
namespace {

// Makes the usual numbers of planes constants in `f`, so that the loops over them unroll.
template <class F>
void with_planes(int planes, F f) {
  if (planes == 1) return f(std::integral_constant<int, 1>{});
  planes == 2 ? f(std::integral_constant<int, 2>{}) : f(planes);
}

// The supports and levels of a band's disputed pixels.
class Weigher {
 public:
  Weigher(const MemberWeights& weights, bool has_z)
      : has_z_(has_z),
        most_shift_(most_shift(weights)),
        levels_per_support_((uint64_t{level_count} << 32) / full_support(weights) + 1),
        byte_weights_(divide_up(weights.size(), 8) * 256) {
    for (size_t k = 0; k < weights.size(); ++k) {
      uint16_t* table = &byte_weights_[k / 8 * 256];
      const int bit = 1 << k % 8;
      for (int lower = 0; lower < bit; ++lower) table[bit + lower] = table[lower] + weights[k];
    }
  }

  // Calls use(position, support, level, planes) for each disputed pixel in turn.
  template <class Use>
  void each(const BitBand& band, Use use) const {
    with_planes(band.planes(), [&](auto planes) {
      has_z_ ? weigh<true>(band, planes, use) : weigh<false>(band, planes, use);
    });
  }

 private:
  template <bool has_z, class Planes, class Use>
  void weigh(const BitBand& band, Planes planes, Use use) const {
    const uint8_t *bits = band.bits(), *front = band.bits(-1), *back = band.bits(1);
    const uint8_t* neighbours = band.neighbours_along_x();
    const Index width = band.width(), step = band.plane_step();
    const uint16_t* const tables = byte_weights_.data();
    const uint64_t levels_per_support = levels_per_support_;
    const int limit = most_shift_;
    for (const int32_t *next = band.disputed(), *end = next + band.disputed_count(); next < end;
         ++next) {
      const Index x = *next, before = neighbours[x] & 1, after = neighbours[x] >> 1;
      int own = 0, around = 0;
      for (int plane = 0; plane < planes; ++plane) {
        const uint16_t* weight = tables + plane * 256;
        const Index at = x + plane * step;
        own += weight[bits[at]];
        around += weight[bits[at - before]] + weight[bits[at + after]];
        around += weight[bits[at - width]] + weight[bits[at + width]];
        if (has_z) around += weight[front[at]] + weight[back[at]];
      }
      const int shift = std::min(std::max(around - (has_z ? 6 : 4) * own, -limit), limit);
      const unsigned support = support_unit * own + shift;
      // The multiplication is exact, as supports have 16 bits.
      use(x, support, support * levels_per_support >> 32, planes);
    }
  }

  const bool has_z_;
  const int most_shift_;
  const uint64_t levels_per_support_;
  std::vector<uint16_t> byte_weights_;
};

// One thread's part of a pass. With a cut it paints. Without one it counts levels, and if it has an
// output, it leaves there the bytes that cut_levels() takes.
class BandReading {
 public:
  BandReading(const Ensemble& ensemble, const MemberWeights& weights, const Output* output,
              std::optional<int> cut)
      : output_(output),
        cut_(cut),
        full_support_(full_support(weights)),
        band_(ensemble),
        weigher_(weights, ensemble.shape[0] > 1),
        members_(ensemble.size()),
        pixels_(cut ? 0 : (band_.planes() * 256 - 256 + (2 << (members_ - 1) % 8)) * level_count) {}

  void operator()(const Tile& tile) {
    band_.enter(tile);
    for (Index z = tile.core[0].begin; z < tile.core[0].end; ++z) {
      checkpoint();
      band_.load(z);
      if (!cut_) {
        count(tile, z);
      } else {
        output_->product == Product::mask ? write_mask(tile, z) : write_probability(tile, z);
      }
    }
  }

  void add_to(LevelCounts& counts) const {
    counts.add_agreed(1, agreed_);
    for (size_t level = 0; level < level_count; ++level) {
      std::vector<uint64_t> row(LevelCounts::row_width(members_));
      row[0] = 1, row[1] = level;
      for (size_t entry = 0; entry < pixels_.size() / level_count; ++entry) {
        const uint64_t pixels = pixels_[entry * level_count + level];
        if (pixels == 0) continue;
        if (entry < 256) row[2] += pixels;
        for (size_t voters = entry % 256, k = entry / 256 * 8; voters; voters /= 2, ++k) {
          row[3 + k] += voters % 2 * pixels;
        }
      }
      if (row[2] > 0) counts.add_rows(row.data(), 1);
    }
  }

 private:
  void count(const Tile& tile, Index z) {
    uint8_t* const bytes = band_.agreed();
    agreed_ += scan_kernels().count_flags(bytes, band_.size());
    weigher_.each(band_, [bytes, bits = band_.bits(), step = band_.plane_step(),
                          pixels = pixels_.data()](Index x, unsigned, uint64_t level, auto planes) {
      for (Index plane = 0; plane < planes; ++plane) {
        ++pixels[(plane * 256 + bits[x + plane * step]) * level_count + level];
      }
      bytes[x] = uint8_t(first_level_byte + level);
    });
    if (!output_) return;
    each_run(tile, z, [&](int position, int length, char* target) {
      std::memcpy(target, bytes + position, length);
    });
  }

  // Calls write(position, length, target) for the runs of the band's core in the output.
  template <class Write>
  void each_run(const Tile& tile, Index z, Write write) const {
    const Array& array = output_->array;
    const int width = int(tile.core[2].size()),
              halo = int(tile.core[2].begin - tile.reach[2].begin);
    char* target = array.at({z, tile.core[1].begin, tile.core[2].begin, width});
    if (width == band_.width() && array.strides[1] == width * array.strides[2]) {
      return write(0, band_.size(), target);
    }
    for (Index row = 0; row < tile.core[1].size(); ++row) {
      write(int(row) * band_.width() + halo, width, target + row * array.strides[1]);
    }
  }

  void write_mask(const Tile& tile, Index z) {
    uint8_t* const bytes = band_.agreed();
    weigher_.each(band_, [bytes, cut = *cut_](Index x, unsigned, uint64_t level, auto) {
      bytes[x] = int(level) >= cut;
    });
    each_run(tile, z, [&](int position, int length, char* target) {
      convert_kernels().scale_counts(bytes + position, length, output_->on, output_->array.dtype,
                                     target);
    });
  }

  void write_probability(const Tile& tile, Index z) {
    float* const values = values_.reserve(band_.size());
    std::copy_n(band_.agreed(), band_.size(), values);
    weigher_.each(band_, [&](Index x, unsigned support, uint64_t level, auto) {
      values[x] = on_side_of_half(float(support / full_support_), int(level) >= *cut_);
    });
    each_run(tile, z, [&](int position, int length, char* target) {
      std::memcpy(target, values + position, length * sizeof(float));
    });
  }

  const Output* const output_;
  const std::optional<int> cut_;
  const double full_support_;
  BitBand band_;
  Weigher weigher_;
  const int members_;
  // How many pixels there are, by plane, then the byte there, then level.
  std::vector<uint64_t> pixels_;
  uint64_t agreed_ = 0;
  Buffer<float> values_;
};

LevelCounts read_bands(const Ensemble& ensemble, const MemberWeights& weights, const Box& box,
                       const Output* output, std::optional<int> cut, int threads) {
  threads = threads_worth_starting(ensemble.bytes(), threads);
  const std::vector<Tile> tiles = cut_into_bands(ensemble, box, threads);
  std::vector<std::optional<BandReading>> readings(threads);
  parallel_for(Index(tiles.size()), threads, [&](Index task, int thread) {
    if (!readings[thread]) readings[thread].emplace(ensemble, weights, output, cut);
    (*readings[thread])(tiles[task]);
  });
  LevelCounts counts(ensemble.size());
  for (auto& reading : readings) {
    if (reading && !cut) reading->add_to(counts);
  }
  return counts;
}

void cut_levels(const Output& output, Shape shape, int cut, int threads) {
  const Segments segments(shape, {output.array}, 1 << 16);
  const auto cut_segment = [&](const Segment& segment) {
    consensus_kernels().cut_levels(reinterpret_cast<uint8_t*>(output.array.at(segment)),
                                   segment.length, cut, uint8_t(uint16_t(output.on)));
  };
  segments.visit(threads_worth_starting(double(pixel_count(shape)) / 4, threads),
                 [&] { return &cut_segment; });
}

}  // namespace

LevelCounts count_binary_levels(const Ensemble& ensemble, const MemberWeights& weights,
                                const Box& inner, int threads) {
  return read_bands(ensemble, weights, inner, nullptr, {}, threads);
}

void paint_binary_consensus(const Ensemble& ensemble, const MemberWeights& weights, int cut,
                            const Output& output, int threads) {
  read_bands(ensemble, weights, {{}, ensemble.shape}, &output, cut, threads);
}

void vote_by_binary_consensus(const Ensemble& ensemble, const MemberWeights& weights,
                              const Output& output, int threads) {
  // A mask of bytes can hold the levels until the cut is known, which spares reading the members.
  const bool holds_levels = item_size(output.array.dtype) == 1;
  const LevelCounts counts = read_bands(ensemble, weights, {{}, ensemble.shape},
                                        holds_levels ? &output : nullptr, {}, threads);
  const int cut = counts.choose_cuts(weights, false).of(1);
  holds_levels ? cut_levels(output, ensemble.shape, cut, threads)
               : paint_binary_consensus(ensemble, weights, cut, output, threads);
}

}  // namespace tv
