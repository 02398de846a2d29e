#include "simd/logit_kernels.hpp"

#include "simd/fetch_ahead.hpp"
#include "simd/vectors.hpp"

namespace tv {
namespace {

template <class T>
struct Format;

// Below `floor` a power counts as 0, well before it or a share of it would be a slow subnormal.
// ln 2 is split so that its product with a whole number of octaves is exact.
template <>
struct Format<float> {
  using Bits = uint32_t;
  static constexpr int mantissa = 23, bias = 127, order = 7;
  static constexpr float floor = -72, ln2_high = 0x1.62e4p-1f, ln2_low = 0x1.7f7d1cp-20f;
};

template <>
struct Format<double> {
  using Bits = uint64_t;
  static constexpr int mantissa = 52, bias = 1023, order = 13;
  static constexpr double floor = -690, ln2_high = 0x1.62e42feep-1, ln2_low = 0x1.a39ef35793c76p-33;
};

constexpr double factorial(int n) { return n ? n * factorial(n - 1) : 1; }

template <class T, int order, class V>
TV_INLINE V series_from(V rest) {
  constexpr T coefficient = T(1 / factorial(order));
  if constexpr (order == Format<T>::order) {
    return Simd<T>::all(coefficient);
  } else {
    return coefficient + rest * series_from<T, order + 1>(rest);
  }
}

// e ** x for x <= 0. Unlike the C library's, it vectorises, and gives the same bits on every
// system. NaN, which is what two equal infinities differ by, gives 1.
template <class T, class V>
TV_INLINE V exponential(V x) {
  using F = Format<T>;
  using S = Simd<T>;
  using Bits = typename Simd<typename F::Bits>::V;
  constexpr T rounder = T(3) * T(uint64_t{1} << (F::mantissa - 1)) + F::bias;
  x = x < 0 ? x : V{};
  const V shifted = x * T(1.4426950408889634) + rounder, octaves = shifted - rounder;
  const V rest = (x - octaves * F::ln2_high) - octaves * F::ln2_low;
  const V power = series_from<T, 0>(rest) * same_bits<V>(same_bits<Bits>(shifted) << F::mantissa);
  return x < F::floor ? S::all(0) : power;
}

template <class T>
void sigmoid(const T* logits, int length, T* target) {
  using S = Simd<T>;
  each_chunk(length, [&](Index start) {
    for (Index x = start; x < start + chunk; x += S::width) {
      fetch_ahead(logits + x, length);
      const auto logit = S::load(logits + x), power = exponential<T>(-magnitude(logit));
      const auto share = (logit < 0 ? power : S::all(1)) / (1 + power);
      S::store(target + x, logit == logit ? share : logit);
    }
  });
}

template <class T>
void softmax(const void* const* logits, int classes, int length, char* target, Index row_bytes) {
  using S = Simd<T>;
  using V = typename S::V;
  // Enough vectors side by side to hide how long each step of the series takes.
  constexpr int parts = 4, step = parts * S::width;
  const auto source = [=](int c) { return static_cast<const T*>(logits[c]); };
  const auto row = [=](int c) { return reinterpret_cast<T*>(target + c * row_bytes); };
  for (int start = 0; start < length; start += step) {
    const Index x = least(start, length - step);
    V top[parts], sum[parts] = {};
    for (int i = 0; i < parts; ++i) top[i] = S::load(source(0) + x + i * S::width);
    for (int c = 0; c < classes; ++c) {
      for (int i = 0; i < parts; ++i) {
        const V logit = S::load(source(c) + x + i * S::width);
        top[i] = greatest(top[i], logit);
        sum[i] = logit == logit ? sum[i] : logit;
      }
    }
    for (int c = 0; c < classes; ++c) {
      for (int i = 0; i < parts; ++i) {
        const T* at = source(c) + x + i * S::width;
        // Memory can fetch the next segment meanwhile.
        fetch_ahead(at, length);
        const V power = exponential<T>(S::load(at) - top[i]);
        S::store(row(c) + x + i * S::width, power);
        sum[i] += power;
      }
    }
    for (int i = 0; i < parts; ++i) sum[i] = 1 / sum[i];
    for (int c = 0; c < classes; ++c) {
      for (int i = 0; i < parts; ++i) {
        T* at = row(c) + x + i * S::width;
        S::store(at, S::load(at) * sum[i]);
      }
    }
  }
}

void to_probabilities(const void* const* logits, int classes, Dtype dtype, int length, char* target,
                      Index row_bytes) {
  const auto as = [&](auto type) {
    using T = decltype(type);
    classes == 1 ? sigmoid(static_cast<const T*>(*logits), length, reinterpret_cast<T*>(target))
                 : softmax<T>(logits, classes, length, target, row_bytes);
  };
  dtype == Dtype::f32 ? as(float{}) : as(double{});
}

}  // namespace

const LogitKernels TV_ISA::logit_kernels = {to_probabilities};

}  // namespace tv
