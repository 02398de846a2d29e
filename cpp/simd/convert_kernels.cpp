#include "simd/convert_kernels.hpp"

#include "simd/fetch_ahead.hpp"
#include "simd/halves.hpp"

namespace tv {
namespace {

// target[x] = convert(source[x]) over a member's row.
template <class Source, class Target, class Convert>
TV_INLINE void map_row(const Source* __restrict source, int length, Target* __restrict target,
                       Convert convert) {
  each_chunk(length, [&](Index x) { TV_EACH(p, chunk) target[x + p] = convert(source[x + p]); });
}

void widen_halves(const uint16_t* halves, int length, float* target) {
  each_chunk(length, [&](Index start) {
    fetch_ahead(halves + start, length), fetch_ahead(halves + start, length + chunk / 2);
    for (Index x = start; x < start + chunk; x += Floats::width) {
      Floats::store(target + x, widened(halves + x));
    }
  });
}

bool to_flags(const void* source, Dtype from, int length, double on, uint8_t* target) {
  return with_number(from, [&](auto type) {
    using T = decltype(type);
    using S = Simd<T>;
    const T* values = static_cast<const T*>(source);
    map_row(values, length, target, [](T value) { return value != 0; });
    if (on == 0 && !std::is_floating_point_v<T>) return true;
    typename S::V wrong{};
    each_chunk(length, [&](Index start) {
      for (Index x = start; x < start + chunk; x += S::width) {
        const auto value = S::load(values + x), wanted = on == 0 ? value : S::all(T(on));
        wrong = value == (value == 0 ? value : wanted) ? wrong : S::all(1);
      }
    });
    return !S::any(wrong);
  });
}

template <class Float, class Whole, class Target>
bool round_trip(const Float* values, int length, Float low, Float past, Target* __restrict target) {
  using S = Simd<Float, Whole>;
  using W = Simd<Whole, Float>;
  typename S::V wrong{};
  each_chunk(length, [&](Index start) {
    Whole wholes[chunk];
    for (int p = 0; p < chunk; p += S::width) {
      const auto value = S::load(values + start + p);
      const auto whole = W::from(value < past ? greatest(value, S::all(low)) : S::all(low));
      wrong = S::from(whole) == value ? wrong : S::all(1);
      W::store(wholes + p, whole);
    }
    TV_EACH(p, chunk) target[start + p] = Target(wholes[p]);
  });
  return !S::any(wrong);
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
      if constexpr (std::is_floating_point_v<T>) {
        using Whole = std::conditional_t<sizeof(Target) < 4, int32_t, int64_t>;
        const T past = T(uint64_t{1} << magnitude_bits);
        return round_trip<T, Whole>(values, length, is_signed ? -past : 0, past, labels);
      } else {
        map_row(values, length, labels, [](T value) { return Target(value); });
        return true;
      }
    });
  });
}

template <class T, class Float>
void divide(const T* __restrict values, int length, Float one, Float* __restrict target) {
  if (one == 1) {
    map_row(values, length, target, [](T value) { return Float(value) + Float(0); });
  } else {
    map_row(values, length, target, [=](T value) { return Float(value) / one + Float(0); });
  }
}

void to_floats(const void* source, Dtype from, int length, double one, Dtype to, void* target) {
  with_number(from, [&](auto type) {
    const auto* values = static_cast<const decltype(type)*>(source);
    to == Dtype::f32 ? divide(values, length, float(one), static_cast<float*>(target))
                     : divide(values, length, one, static_cast<double*>(target));
  });
}

template <class T>
void clip_floats(T* values, int length, T slack) {
  using S = Simd<T>;
  each_chunk(length, [&](Index start) {
    for (Index x = start; x < start + chunk; x += S::width) {
      const auto value = S::load(values + x), inside = least(greatest(value, S::all(0)), S::all(1));
      S::store(values + x, magnitude(value - inside) <= slack ? inside : value);
    }
  });
}

void clip(void* values, Dtype dtype, int length, double slack) {
  dtype == Dtype::f32 ? clip_floats(static_cast<float*>(values), length, float(slack))
                      : clip_floats(static_cast<double*>(values), length, slack);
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

}  // namespace

const ConvertKernels TV_ISA::convert_kernels = {widen_halves, to_flags, to_labels,
                                                to_floats,    clip,     scale_counts};

}  // namespace tv
