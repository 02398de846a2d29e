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

  const uint16_t* supports(const BitBand& band) {
    supports_.reserve(band.disputed_count());
    has_z_ ? weigh<true>(band) : weigh<false>(band);
    return supports_.data();
  }

  // The multiplication is exact, as supports have 16 bits.
  int level_of(uint16_t support) const { return int(support * levels_per_support_ >> 32); }

 private:
  template <bool has_z>
  void weigh(const BitBand& band) {
    const uint8_t *bits = band.bits(), *front = band.bits(-1), *back = band.bits(1);
    const uint8_t* neighbours = band.neighbours_along_x();
    const Index width = band.width(), step = band.plane_step(), end = band.planes() * step;
    const int32_t* positions = band.disputed();
    uint16_t* supports = supports_.data();
    for (int i = 0, count = band.disputed_count(); i < count; ++i) {
      const Index x = positions[i], before = neighbours[x] & 1, after = neighbours[x] >> 1;
      const uint16_t* weight = byte_weights_.data();
      int own = 0, around = 0;
      for (Index at = x; at < end; at += step, weight += 256) {
        own += weight[bits[at]];
        around += weight[bits[at - before]] + weight[bits[at + after]];
        around += weight[bits[at - width]] + weight[bits[at + width]];
        if (has_z) around += weight[front[at]] + weight[back[at]];
      }
      const int shift =
          std::min(std::max(around - (has_z ? 6 : 4) * own, -most_shift_), most_shift_);
      supports[i] = uint16_t(support_unit * own + shift);
    }
  }

  const bool has_z_;
  const int most_shift_;
  const uint64_t levels_per_support_;
  std::vector<uint16_t> byte_weights_;
  Buffer<uint16_t> supports_;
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
        counts_(ensemble.size()) {}

  void operator()(const Tile& tile) {
    band_.enter(tile);
    for (Index z = tile.core[0].begin; z < tile.core[0].end; ++z) {
      checkpoint();
      band_.load(z);
      const uint16_t* supports = weigher_.supports(band_);
      if (!cut_) count(supports);
      if (!output_) continue;
      output_->product == Product::mask ? write_mask(tile, z, supports)
                                        : write_probability(tile, z, supports);
    }
  }

  LevelCounts& counts() { return counts_; }

 private:
  void count(const uint16_t* supports) {
    counts_.add_agreed(1, scan_kernels().count_flags(band_.agreed(), band_.size()));
    const int32_t* positions = band_.disputed();
    const uint8_t* bits = band_.bits();
    const Index step = band_.plane_step();
    const LevelCounts::Label foreground = counts_.label(1);
    for (int i = 0, count = band_.disputed_count(); i < count; ++i) {
      counts_.add(foreground, weigher_.level_of(supports[i]), bits + positions[i], step);
    }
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

  void write_mask(const Tile& tile, Index z, const uint16_t* supports) {
    uint8_t* bytes = band_.agreed();
    const int32_t* positions = band_.disputed();
    for (int i = 0, count = band_.disputed_count(); i < count; ++i) {
      bytes[positions[i]] = uint8_t(first_level_byte + weigher_.level_of(supports[i]));
    }
    if (cut_) consensus_kernels().cut_levels(bytes, band_.size(), *cut_, 1);
    each_run(tile, z, [&](int position, int length, char* target) {
      if (!cut_) return void(std::memcpy(target, bytes + position, length));
      convert_kernels().scale_counts(bytes + position, length, output_->on, output_->array.dtype,
                                     target);
    });
  }

  void write_probability(const Tile& tile, Index z, const uint16_t* supports) {
    const int32_t* positions = band_.disputed();
    int i = 0;
    each_run(tile, z, [&](int position, int length, char* target) {
      convert_kernels().scale_counts(band_.agreed() + position, length, 1, Dtype::f32, target);
      for (; i < band_.disputed_count() && positions[i] < position + length; ++i) {
        reinterpret_cast<float*>(target)[positions[i] - position] = on_side_of_half(
            float(supports[i] / full_support_), weigher_.level_of(supports[i]) >= *cut_);
      }
    });
  }

  const Output* const output_;
  const std::optional<int> cut_;
  const double full_support_;
  BitBand band_;
  Weigher weigher_;
  LevelCounts counts_;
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
    if (reading) counts.absorb(std::move(reading->counts()));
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
