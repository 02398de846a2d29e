#include "fusion/region_scores.hpp"

#include "base/segments.hpp"
#include "fusion/among_speakers.hpp"
#include "fusion/scanner.hpp"

namespace tv {
namespace {

// One thread's sums.
class Summer {
 public:
  Summer(const Ensemble& ensemble, const Scoring& scoring, const Regions& regions, int max_length)
      : regions_(regions),
        metric_(ensemble, scoring),
        by_bits_(regions.whole_image() && ensemble.kind == Kind::binary &&
                 metric_.term == Term::both && !ensemble.silence),
        table_layout_(metric_.plain_layout(true)),
        layout_(regions.whole_image() ? lane_layout() : table_layout_),
        scanner_(ensemble, scoring, max_length),
        terms_(ensemble, scoring, scanner_.mixed_format(), layout_),
        common_(regions.count),
        pixels_(regions.count) {
    table_.zeroed(regions.count * table_layout_.words);
  }

  void operator()(const Segment& segment) {
    if (by_bits_) {
      pixels_[0] += segment.length;
      return scanner_.count_overlaps(segment, table_.data());
    }
    scanner_.load(segment);
    regions_.whole_image() ? add_to_lanes(segment) : add_to_regions(segment);
  }

  void add_into(uint64_t* sums) {
    if (blocks_in_lanes_ > 0) flush_lanes();
    const bool pairs_share = metric_.measure != Measure::match;
    for (Index region = 0; region < regions_.count; ++region) {
      const uint64_t* cell = &table_[region * table_layout_.words];
      const uint64_t common = common_[region] * uint64_t(metric_.unit);
      for (int j = 0; j < metric_.members; ++j) {
        for (int i = 0; i <= j; ++i) *sums++ += *cell++ + (pairs_share || i == j ? common : 0);
      }
      const Index further = Index(metric_.parts - 1) * table_layout_.words_per_part;
      for (Index at = 0; at < further; ++at) *sums++ += *cell++;
      *sums++ += pixels_[region];
    }
  }

 private:
  // For the whole image each lane keeps its own sums, which are emptied before they can overflow.
  PairLayout lane_layout() {
    const double term_most = metric_.term == Term::squared_gap ? 0x1p32 : metric_.unit;
    blocks_between_flushes_ = metric_.soft ? 32767 : 255;
    return metric_.packed_layout(blocks_between_flushes_ * term_most / metric_.pixel_most);
  }

  void add_to_lanes(const Segment& segment) {
    const uint8_t* common = scanner_.find_mixed(mixed_, 0.4);
    for (int block = 0; block < mixed_.blocks(); ++block) {
      terms_.compute(mixed_, block, true);
      if (++blocks_in_lanes_ == blocks_between_flushes_) flush_lanes();
    }
    if (common) common_[0] += scan_kernels().count_flags(common, segment.length);
    pixels_[0] += segment.length;
  }

  void flush_lanes() {
    with_bits(layout_.wide ? Dtype::u64 : Dtype::u32, [&](auto type) {
      using Word = decltype(type);
      const Word mask = Word(-1) >> (8 * sizeof(Word) - layout_.bits);
      uint64_t* sum = table_.data();
      for (int row = 0; row < layout_.parts * layout_.members; ++row) {
        const int j = row % layout_.members;
        const Index part = Index(row / layout_.members) * layout_.words_per_part;
        const int shift = j % layout_.fields * layout_.bits;
        const Word* words = static_cast<const Word*>(terms_.words()) +
                            (part + first_word(j / layout_.fields, layout_.fields)) * lanes;
        for (int i = 0; i <= j; ++i, words += lanes) {
          uint64_t total = 0;
          for (int p = 0; p < lanes; ++p) total += words[p] >> shift & mask;
          *sum++ += total;
        }
      }
    });
    terms_.clear();
    blocks_in_lanes_ = 0;
  }

  void add_to_regions(const Segment& segment) {
    const uint8_t* common = scanner_.find_mixed(mixed_);
    for (int block = 0; block < mixed_.blocks(); ++block) {
      int32_t where[lanes];
      for (int p = 0; p < lanes; ++p) where[p] = regions_.at(segment, mixed_.positions(block)[p]);
      terms_.compute(mixed_, block);
      pair_kernels().scatter(layout_, terms_.words(), where, false, table_.data(), nullptr);
    }
    regions_.each_run(segment, [&](int32_t region, int begin, int end) {
      pixels_[region] += end - begin;
      if (!common) return;
      common_[region] += end == begin + 1 ? common[begin]
                                          : scan_kernels().count_flags(common + begin, end - begin);
    });
  }

  const Regions& regions_;
  const Metric metric_;
  const bool by_bits_;
  int blocks_between_flushes_ = 0, blocks_in_lanes_ = 0;
  const PairLayout table_layout_, layout_;
  Scanner scanner_;
  PairTerms terms_;
  Pixels mixed_;
  Buffer<uint64_t> table_;
  std::vector<uint64_t> common_, pixels_;
};

// Moves rows [first, first + lanes) of a table into the lanes of a block. Lanes past its end repeat
// the last row.
template <class T>
void rows_to_lanes(const T* table, Index rows, Index width, Index first, T* block) {
  for (int p = 0; p < lanes; ++p) {
    const T* row = table + std::min(first + p, rows - 1) * width;
    for (Index i = 0; i < width; ++i) block[i * lanes + p] = row[i];
  }
}

void set_speakers(const uint8_t* speaks, Index rows, Index width, Index first, Speakers& speakers) {
  const uint8_t* of_lanes[lanes];
  for (int p = 0; p < lanes; ++p) of_lanes[p] = speaks + std::min(first + p, rows - 1) * width;
  speakers.set(of_lanes);
}

void lanes_to_rows(const double* block, Index rows, Index width, Index first, double* table) {
  for (Index row = first; row < std::min(first + lanes, rows); ++row) {
    for (Index i = 0; i < width; ++i) table[row * width + i] = block[i * lanes + row - first];
  }
}

}  // namespace

void sum_regions(const Ensemble& ensemble, const Scoring& scoring, const Regions& regions,
                 uint64_t* sums, int threads) {
  const Index size = regions.count * Metric(ensemble, scoring).sums_per_region();
  std::fill_n(sums, size, 0);
  std::vector<Array> arrays = ensemble.arrays();
  if (!regions.whole_image()) arrays.push_back(regions.map);
  const Segments segments(ensemble.shape, arrays, cached_length(ensemble));
  // Each thread has its own table.
  threads = int(std::clamp<Index>((32 << 20) / std::max<Index>(size, 1), 1, threads));
  const double work = ensemble.bytes() * (1 + ensemble.size() / 16.0);
  const auto summers = segments.visit(threads_worth_starting(work, threads), [&] {
    return std::make_unique<Summer>(ensemble, scoring, regions, segments.max_length());
  });
  for (const auto& summer : summers) summer->add_into(sums);
}

void score_regions(const Ensemble& ensemble, const Scoring& scoring, const uint64_t* sums,
                   Index rows, const uint8_t* speaks, Index regions, const double* weights,
                   double* scores, double* areas) {
  const Metric metric(ensemble, scoring);
  const Index n = metric.members, width = metric.sums_per_region();
  Speakers speakers(metric.members);
  Buffer<uint64_t> words(width * lanes);
  Buffer<double> block_scores(n * lanes), block_areas(n * lanes);
  double common[lanes] = {}, mismatch[lanes];
  for (Index first = 0; first < regions; first += lanes) {
    checkpoint();
    if (first == 0 || rows > 1) rows_to_lanes(sums, rows, width, first, words.data());
    if (speaks) set_speakers(speaks, regions, n, first, speakers);
    for (int p = 0; p < lanes; ++p) {
      mismatch[p] = metric.pixel_most * std::max(1.0, double(words[(width - 1) * lanes + p]));
    }
    pair_kernels().scores(
        metric.plain_layout(true),
        {words.data(), common, mismatch, weights, true, metric.measure, speakers.flags()},
        block_scores.data(), block_areas.data());
    if (speaks) rescale_scores(speakers, metric.members, weights, block_scores.data());
    lanes_to_rows(block_scores.data(), regions, n, first, scores);
    lanes_to_rows(block_areas.data(), regions, n, first, areas);
  }
}

void share_regions(const Rule& rule, const double* scores, const double* areas,
                   const uint8_t* speaks, Index regions, double* shares) {
  const Index n = rule.members;
  Buffer<double> block_scores(n * lanes), block_areas(n * lanes), block_shares(n * lanes);
  Buffer<double> scratch(n * lanes);
  Speakers speakers(rule.members);
  double last_chosen[lanes];
  for (Index first = 0; first < regions; first += lanes) {
    checkpoint();
    rows_to_lanes(scores, regions, n, first, block_scores.data());
    rows_to_lanes(areas, regions, n, first, block_areas.data());
    if (speaks) {
      set_speakers(speaks, regions, n, first, speakers);
      share_among(speakers, rule, block_scores.data(), block_areas.data(), nullptr, scratch.data(),
                  block_shares.data(), last_chosen);
    } else {
      vote_kernels().shares(rule, block_scores.data(), block_areas.data(), nullptr,
                            block_shares.data(), last_chosen);
    }
    lanes_to_rows(block_shares.data(), regions, n, first, shares);
  }
}

}  // namespace tv
