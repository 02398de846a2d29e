#include "fusion/uncertainty.hpp"

#include <array>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "base/segments.hpp"
#include "fusion/label_index.hpp"
#include "fusion/scanner.hpp"

namespace tv {
namespace {

float* floats_at(const Array& array, const Segment& segment, Index layer = 0) {
  return reinterpret_cast<float*>(array.at(segment, layer));
}

struct Share {
  uint64_t label;
  double share;
};

struct Shares {
  const Share *first, *last;
  const Share* begin() const { return first; }
  const Share* end() const { return last; }
};

// A hard member is sure of itself, so the mutual information is all of the entropy.
class ShareMeasure {
 public:
  explicit ShareMeasure(Uncertainty measure) : measure_(measure) {}

  float operator()(Shares shares) {
    double total = 0;
    for (const Share& each : shares) total += term_of(each.share);
    return float(total);
  }

 private:
  // The same few shares come up again and again, and a logarithm is slow.
  double term_of(double share) {
    if (measure_ == Uncertainty::variance) return share * (1 - share) / 2;
    Term& term = known_[size_t(share * (known_.size() - 1))];
    if (term.share != share) term = {share, share > 0 ? -share * std::log2(share) : 0};
    return term.value;
  }

  struct Term {
    double share, value;
  };

  const Uncertainty measure_;
  std::array<Term, 1025> known_{};
};

// The shares of the labels at the pixels of a segment of hard masks.
class ShareReader {
 public:
  ShareReader(const Ensemble& ensemble, const std::vector<double>& weights, int max_length)
      : scanner(ensemble, {}, max_length),
        ensemble_(ensemble),
        weights_(weights),
        positions_(round_up(max_length, chunk) + lanes),
        numbers_(ensemble.size()),
        shares_(ensemble.size()) {}

  // Calls visit(x, shares) where the members of the loaded segment differ.
  template <class Visit>
  void each_contested(const Segment& segment, Visit visit) {
    const uint8_t* contested = scanner.verdicts().contested;
    const int count = scan_kernels().list(contested, 0, segment.length, positions_.data());
    const Rows rows = scanner.open_rows();
    const auto visit_all = [&](auto label_of) {
      for (int i = 0; i < count; ++i) visit(positions_[i], tally(segment, positions_[i], label_of));
    };
    if (ensemble_.kind == Kind::binary) {
      return visit_all([&](int k, int x) {
        return uint64_t(static_cast<const uint8_t*>(rows.data[k / 8])[x] >> k % 8 & 1);
      });
    }
    with_bits(rows.dtype, [&](auto type) {
      using T = decltype(type);
      visit_all([&](int k, int x) { return uint64_t(static_cast<const T*>(rows.data[k])[x]); });
    });
  }

  Scanner scanner;

 private:
  template <class LabelOf>
  Shares tally(const Segment& segment, int x, LabelOf label_of) {
    if (index_.size() > most_labels_kept) index_ = {};
    sums_.resize(index_.size() + ensemble_.size());
    const uint8_t* speaks = ensemble_.silence ? ensemble_.silence.at(segment, x) : nullptr;
    double turnout = 0;
    int count = 0;
    for (int k = 0; k < ensemble_.size(); ++k) {
      if (!(weights_[k] > 0) || (speaks && !speaks[k])) continue;
      const Index number = index_.find_or_add(label_of(k, x));
      // Without a branch, as it is hard to foresee whether a label is new to this pixel.
      numbers_[count] = number;
      count += sums_[number] == 0;
      sums_[number] += weights_[k], turnout += weights_[k];
    }
    for (int i = 0; i < count; ++i) {
      shares_[i] = {index_.label(numbers_[i]), std::exchange(sums_[numbers_[i]], 0) / turnout};
    }
    return {shares_.data(), shares_.data() + count};
  }

  static constexpr Index most_labels_kept = 1 << 12;

  const Ensemble& ensemble_;
  const std::vector<double>& weights_;
  Buffer<int32_t> positions_;
  LabelIndex index_;
  std::vector<double> sums_;  // by a label's number, and 0 between pixels
  std::vector<Index> numbers_;
  std::vector<Share> shares_;
};

class HardMeasurer {
 public:
  HardMeasurer(const Ensemble& ensemble, const std::vector<double>& weights, Uncertainty measure,
               const Array& out, int max_length)
      : reader_(ensemble, weights, max_length), measure_(measure), out_(out) {
    const int n = ensemble.size();
    const bool are_equal = std::equal(weights.begin() + 1, weights.end(), &weights[0]);
    if (ensemble.kind != Kind::binary || n > 255 || !are_equal || ensemble.silence) return;
    for (int heads = 0; heads <= n; ++heads) {
      const Share both[] = {{0, 1 - double(heads) / n}, {1, double(heads) / n}};
      by_heads_.push_back(measure_({both, both + 2}));
    }
  }

  void operator()(const Segment& segment) {
    float* row = floats_at(out_, segment);
    if (!by_heads_.empty()) {
      const uint8_t* heads = reader_.scanner.count_foreground(segment);
      for (int x = 0; x < segment.length; ++x) row[x] = by_heads_[heads[x]];
      return;
    }
    reader_.scanner.load(segment);
    std::fill_n(row, segment.length, 0.0f);
    reader_.each_contested(segment, [&](int x, Shares shares) { row[x] = measure_(shares); });
  }

 private:
  ShareReader reader_;
  ShareMeasure measure_;
  const Array& out_;
  std::vector<float> by_heads_;
};

class SoftMeasurer {
 public:
  SoftMeasurer(const Ensemble& ensemble, const std::vector<double>& weights, Measuring measuring,
               const Array& out, int max_length)
      : scanner_(ensemble, {}, max_length),
        ensemble_(ensemble),
        weights_(weights),
        measuring_(measuring),
        out_(out),
        weights_vary_(ensemble.silence),
        stride_(weights_vary_ ? round_up(max_length, chunk) : chunk),
        weight_rows_(ensemble.size() * stride_),
        row_(round_up(max_length, chunk)) {
    for (int k = 0; k < ensemble.size(); ++k) {
      std::fill_n(&weight_rows_[k * stride_], stride_, float(weights[k]));
    }
  }

  void operator()(const Segment& segment) {
    for (int x = 0; weights_vary_ && x < segment.length; ++x) {
      const uint8_t* speaks = ensemble_.silence.at(segment, x);
      for (int k = 0; k < ensemble_.size(); ++k) {
        weight_rows_[k * stride_ + x] = speaks[k] ? float(weights_[k]) : 0;
      }
    }
    uncertainty_kernels().measure(scanner_.read_probabilities(segment), ensemble_.classes,
                                  ensemble_.one(), {weight_rows_.data(), stride_, weights_vary_},
                                  measuring_, row_.data());
    std::copy_n(row_.data(), segment.length, floats_at(out_, segment));
  }

 private:
  Scanner scanner_;
  const Ensemble& ensemble_;
  const std::vector<double>& weights_;
  const Measuring measuring_;
  const Array& out_;
  const bool weights_vary_;
  const Index stride_;
  Buffer<float> weight_rows_, row_;
};

class SharePainter {
 public:
  SharePainter(const Ensemble& ensemble, const std::vector<double>& weights, const Labels& labels,
               const Array& out, int max_length)
      : reader_(ensemble, weights, max_length),
        labels_(labels),
        out_(out),
        dtype_(ensemble.kind == Kind::binary ? Dtype::u8 : ensemble.dtype),
        agreed_(round_up(max_length, chunk) * item_size(dtype_)) {
    for (size_t layer = 0; layer < labels.size(); ++layer) {
      if (labels[layer]) layers_[*labels[layer]] = Index(layer);
    }
  }

  void operator()(const Segment& segment) {
    reader_.scanner.load(segment);
    reader_.scanner.settle({Product::mask, {agreed_.data(), dtype_}}, 0, segment.length);
    with_bits(dtype_, [&](auto type) {
      paint_agreed(segment, reinterpret_cast<const decltype(type)*>(agreed_.data()));
    });
    reader_.each_contested(segment, [&](int x, Shares shares) {
      for (const auto& [label, share] : shares) paint(segment, x, label, float(share));
    });
  }

 private:
  template <class T>
  void paint_agreed(const Segment& segment, const T* agreed) {
    const uint8_t* contested = reader_.scanner.verdicts().contested;
    const int length = segment.length;
    for (size_t layer = 0; layer < labels_.size(); ++layer) {
      float* __restrict row = floats_at(out_, segment, Index(layer));
      if (!labels_[layer]) {
        std::fill_n(row, length, 0.0f);
        continue;
      }
      const T label = T(*labels_[layer]);
      for (int x = 0; x < length; ++x) row[x] = float((agreed[x] == label) & !contested[x]);
    }
  }

  void paint(const Segment& segment, int x, uint64_t label, float share) const {
    const auto found = layers_.find(label);
    if (found != layers_.end()) floats_at(out_, segment, found->second)[x] = share;
  }

  ShareReader reader_;
  const Labels& labels_;
  const Array& out_;
  const Dtype dtype_;
  Buffer<char> agreed_;
  std::unordered_map<uint64_t, Index> layers_;
};

template <class Worker, class Wanted>
void map_with(const Ensemble& ensemble, const std::vector<double>& weights, const Wanted& wanted,
              const Array& out, int threads) {
  std::vector<Array> arrays = ensemble.arrays();
  arrays.push_back(out);
  const Segments segments(ensemble.shape, arrays, cached_length(ensemble));
  segments.visit(threads_worth_starting(ensemble.bytes(), threads), [&] {
    return std::make_unique<Worker>(ensemble, weights, wanted, out, segments.max_length());
  });
}

}  // namespace

void map_uncertainty(const Ensemble& ensemble, const std::vector<double>& weights,
                     Measuring measuring, const Array& out, int threads) {
  ensemble.is_soft() ? map_with<SoftMeasurer>(ensemble, weights, measuring, out, threads)
                     : map_with<HardMeasurer>(ensemble, weights, measuring.measure, out, threads);
}

void map_label_shares(const Ensemble& ensemble, const std::vector<double>& weights,
                      const Labels& labels, const Array& out, int threads) {
  map_with<SharePainter>(ensemble, weights, labels, out, threads);
}

}  // namespace tv
