#include "simd/uncertainty_kernels.hpp"

#include "simd/fetch_ahead.hpp"
#include "simd/vectors.hpp"

namespace tv {
namespace {

using V = Floats::V;

// -p log2(p), to about 1e-7. A library's logarithm would not give the same bits everywhere.
TV_INLINE V entropy_term(V p) {
  constexpr int32_t root_of_half = 0x3f3504f3;
  const Ints::V shifted = same_bits<Ints::V>(p) - root_of_half;
  const V mantissa = same_bits<V>(Ints::V((shifted & 0x7fffff) + root_of_half));
  // The series of 2 artanh(s) / ln(2).
  const V s = (mantissa - 1.0f) / (mantissa + 1.0f), t = s * s;
  const V series = 2.88539008f + t * (0.96179669f + t * (0.57707802f + t * 0.43425594f));
  return -p * (Floats::from(Ints::V(shifted >> 23)) + s * series);
}

template <class T>
class Measurer {
 public:
  Measurer(Rows rows, int classes, double one, WeightRows weights)
      : rows_(rows),
        classes_(classes),
        members_(rows.count / classes),
        one_(T(one)),
        weights_(weights) {}

  // Of the chunk that starts at `x`.
  void operator()(Measuring measuring, Index x, float* out) const {
    const Uncertainty measure = measuring.measure;
    float turnout[chunk] = {}, total[chunk] = {};
    for (int k = 0; k < members_; ++k) {
      const float* weight = weight_of(k, x);
      TV_EACH(p, chunk) turnout[p] += weight[p];
    }
    // Where nobody votes, all sums are 0.
    TV_EACH(p, chunk) turnout[p] = greatest(turnout[p], 1e-30f);
    for (int c = 0; c < greatest(classes_, measuring.is_one_class ? 1 : 2); ++c) {
      float mean[chunk], own[chunk];
      average(c, x, turnout, mean, [](V value, int) { return value; });
      if (measure == Uncertainty::variance) {
        average(c, x, turnout, own, [&](V value, int p) {
          const V deviation = value - Floats::load(mean + p);
          return deviation * deviation;
        });
        TV_EACH(p, chunk) total[p] += 0.5f * own[p];
        continue;
      }
      const bool subtracts = measure == Uncertainty::mutual_information;
      if (subtracts) average(c, x, turnout, own, [](V value, int) { return entropy_term(value); });
      for (int p = 0; p < chunk; p += Floats::width) {
        const V term = entropy_term(Floats::load(mean + p));
        Floats::store(total + p,
                      Floats::load(total + p) + (subtracts ? term - Floats::load(own + p) : term));
      }
    }
    TV_EACH(p, chunk) out[x + p] = greatest(0.0f, total[p]);
  }

 private:
  const float* weight_of(int member, Index x) const {
    return weights_.values + member * weights_.stride + (weights_.vary ? x : 0);
  }

  // The weighted mean over the members of term(probability of class c, place in the chunk).
  template <class Term>
  TV_INLINE void average(int c, Index x, const float* turnout, float* means, Term term) const {
    const float scale = 1.0f / float(one_);
    float sums[chunk] = {}, values[chunk];
    for (int k = 0; k < members_; ++k) {
      const T* row = static_cast<const T*>(rows_.data[k * classes_ + c % classes_]) + x;
      if (c < classes_) {
        // Memory can fetch the next segment meanwhile.
        for (int p = 0; p < chunk; p += 64 / sizeof(T)) fetch_ahead(row + p, rows_.length);
        TV_EACH(p, chunk) values[p] = float(row[p]) * scale;
      } else {
        TV_EACH(p, chunk) values[p] = float(one_ - row[p]) * scale;
      }
      const float* weight = weight_of(k, x);
      for (int p = 0; p < chunk; p += Floats::width) {
        const V part = Floats::load(weight + p) * term(Floats::load(values + p), p);
        Floats::store(sums + p, Floats::load(sums + p) + part);
      }
    }
    TV_EACH(p, chunk) means[p] = sums[p] / turnout[p];
  }

  const Rows rows_;
  const int classes_, members_;
  const T one_;
  const WeightRows weights_;
};

void measure(Rows rows, int classes, double one, WeightRows weights, Measuring measuring,
             float* out) {
  with_probability(rows.dtype, [&](auto type) {
    const Measurer<decltype(type)> measurer(rows, classes, one, weights);
    each_chunk(rows.length, [&](Index x) { measurer(measuring, x, out); });
  });
}

}  // namespace

const UncertaintyKernels TV_ISA::uncertainty_kernels = {measure};

}  // namespace tv
