#include "simd/convert_kernels.hpp"

#include <type_traits>

#include "simd/lanes.hpp"

namespace tv {
namespace {

void widen_halves(const uint16_t* __restrict halves, int length, float* __restrict target) {
  TV_EACH(x, length) {
    const uint32_t sign = uint32_t(halves[x] & 0x8000) << 16, rest = halves[x] & 0x7fff;
    const uint32_t normal = (rest << 13) + (rest >= 0x7c00 ? 224u << 23 : 112u << 23);
    const uint32_t subnormal = same_bits<uint32_t>(float(int32_t(rest)) * 0x1p-24f);
    target[x] = same_bits<float>(sign | (rest < 0x400 ? subnormal : normal));
  }
}

bool to_flags(const void* source, Dtype from, int length, double on, uint8_t* __restrict target) {
  return with_number(from, [&](auto type) {
    using T = decltype(type);
    const T* __restrict values = static_cast<const T*>(source);
    const T wanted = T(on);
    const bool any_value = on == 0;
    uint8_t wrong = 0;
    for (int x = 0, end = length; x < end; ++x) {
      const T value = values[x];
      target[x] = value != 0;
      wrong |= (value != 0) & (value != (any_value ? value : wanted));
    }
    return !wrong;
  });
}

template <class Float, class Whole, class Target>
bool round_trip(const Float* __restrict values, int length, Float low, Float past,
                Target* __restrict target) {
  int wrong = 0;
  for (int x = 0; x < length; ++x) {
    const Float value = values[x];
    const Whole whole = Whole((value >= low) & (value < past) ? value : 0);
    wrong |= Float(whole) != value;
    target[x] = Target(whole);
  }
  return !wrong;
}

bool to_labels(const void* source, Dtype from, int length, Dtype to, void* target) {
  const bool is_signed =
      with_integer(to, [](auto type) { return std::is_signed_v<decltype(type)>; });
  const int magnitude_bits = least(8 * item_size(to) - is_signed, 63);
  return with_number(from, [&](auto source_type) {
    using T = decltype(source_type);
    return with_bits(to, [&](auto target_type) {
      using Target = decltype(target_type);
      const T* __restrict values = static_cast<const T*>(source);
      Target* __restrict labels = static_cast<Target*>(target);
      const int end = length;
      if constexpr (std::is_floating_point_v<T>) {
        using Whole = std::conditional_t<sizeof(Target) < 4, int32_t, int64_t>;
        const T past = T(uint64_t{1} << magnitude_bits);
        return round_trip<T, Whole>(values, end, is_signed ? -past : 0, past, labels);
      } else {
        TV_EACH(x, end) labels[x] = Target(values[x]);
        return true;
      }
    });
  });
}

template <class T, class Float>
void divide(const T* __restrict values, int length, Float one, Float* __restrict target) {
  if (one == 1) {
    TV_EACH(x, length) target[x] = Float(values[x]) + Float(0);
  } else {
    TV_EACH(x, length) target[x] = Float(values[x]) / one + Float(0);
  }
}

void to_floats(const void* source, Dtype from, int length, double one, Dtype to, void* target) {
  if (to == Dtype::f32) {
    return divide(static_cast<const float*>(source), length, 1.0f, static_cast<float*>(target));
  }
  with_number(from, [&](auto type) {
    divide(static_cast<const decltype(type)*>(source), length, one, static_cast<double*>(target));
  });
}

template <class T, class Step>
void multiply(const uint8_t* __restrict counts, int length, Step step, void* target) {
  T* __restrict products = static_cast<T*>(target);
  TV_EACH(x, length) products[x] = T(counts[x] * step);
}

void scale_counts(const uint8_t* counts, int length, double step, Dtype to, void* target) {
  if (to == Dtype::f32) return multiply<float>(counts, length, step, target);
  with_bits(to,
            [&](auto type) { multiply<decltype(type)>(counts, length, uint16_t(step), target); });
}

void extend_range(const double* __restrict values, int length, ValueRange& range) {
  constexpr int width = 8;
  double low[width], low_positive[width], high[width], fraction[width] = {};
  int64_t nan[width] = {};
  TV_EACH(p, width) {
    low[p] = range.least, low_positive[p] = range.least_positive, high[p] = range.greatest;
  }
  const auto take = [&](int p, double value) {
    low[p] = least(low[p], value);
    low_positive[p] = least(low_positive[p], value > 0 ? value : low_positive[p]);
    high[p] = greatest(high[p], value);
    const double size = least(magnitude(value), 0x1p52);
    fraction[p] = greatest(fraction[p], magnitude(size - nearest_whole(size)));
    nan[p] |= value != value ? 1 : 0;
  };
  int x = 0;
  for (; x + width <= length; x += width) TV_EACH(p, width) take(p, values[x + p]);
  for (; x < length; ++x) take(0, values[x]);
  for (int p = 0; p < width; ++p) {
    range.least = least(range.least, low[p]);
    range.least_positive = least(range.least_positive, low_positive[p]);
    range.greatest = greatest(range.greatest, high[p]);
    range.has_fraction |= fraction[p] > 0;
    range.has_nan |= nan[p] != 0;
  }
}

}  // namespace

const ConvertKernels TV_ISA::convert_kernels = {widen_halves, to_flags,     to_labels,
                                                to_floats,    scale_counts, extend_range};

}  // namespace tv
