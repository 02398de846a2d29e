#include "simd/score_kernels.hpp"

#include "simd/vectors.hpp"

namespace tv {
namespace {

using D = Doubles;

// A probability on a bin's upper edge stays in that bin, however float32 has rounded it.
constexpr double below_one = 1 - 0x1p-23;

TV_INLINE D::V probability_at(const double* at) {
  const D::V value = D::load(at);
  return least(value > 0 ? value : D::V{}, D::all(1));
}

// Each lane has sums of its own, so the order of the additions is the same for any vector width.
class Adder {
 public:
  Adder(int bins, double* gaps) : bins_(bins), gaps_(gaps) {}

  TV_INLINE void add_block(const double* found, const double* truth) {
    double differences[lanes];
    int32_t places[lanes];
    D::V any_difference{};
#pragma GCC unroll 16
    TV_EACH_VECTOR(p, D) {
      const D::V ours = probability_at(found + p), theirs = probability_at(truth + p);
      const D::V difference = ours - theirs;
      least_[p / D::width] += least(ours, theirs);
      greatest_[p / D::width] += greatest(ours, theirs);
      squares_[p / D::width] += difference * difference;
      if (!bins_) continue;
      any_difference = greatest(any_difference, magnitude(difference));
      D::store(differences + p, difference);
      D::store(places + p, ours * (bins_ * below_one));
    }
    if (!bins_ || !D::any(any_difference)) return;
    int32_t other_bins = 0;
    for (const int32_t place : places) other_bins |= place ^ places[0];
    if (other_bins) {
      for (int p = 0; p < lanes; ++p) gaps_[places[p]] += differences[p];
      return;
    }
    // Most blocks lie in one bin, where each addition would wait for the one before.
    double sum = 0;
    for (const double difference : differences) sum += difference;
    gaps_[places[0]] += sum;
  }

  TV_INLINE void add_to(ScoreSums& sums) const {
    sums.least += total(least_), sums.greatest += total(greatest_), sums.squares += total(squares_);
  }

 private:
  using Lanes = D::V[lanes / D::width];

  static TV_INLINE double total(const Lanes& parts) {
    double values[lanes], sum = 0;
    TV_EACH_VECTOR(p, D) D::store(values + p, parts[p / D::width]);
    for (const double value : values) sum += value;
    return sum;
  }

  const int bins_;
  double* const gaps_;
  Lanes least_ = {}, greatest_ = {}, squares_ = {};
};

void add_rows(const double* found, const double* truth, int length, ScoreSums& sums, int bins,
              double* gaps) {
  Adder adder(bins, gaps);
  int x = 0;
  for (; x + lanes <= length; x += lanes) adder.add_block(found + x, truth + x);
  double last_found[lanes] = {}, last_truth[lanes] = {};
  for (int p = 0; x + p < length; ++p) last_found[p] = found[x + p], last_truth[p] = truth[x + p];
  adder.add_block(last_found, last_truth);
  adder.add_to(sums);
}

}  // namespace

const ScoreKernels TV_ISA::score_kernels = {add_rows};

}  // namespace tv
