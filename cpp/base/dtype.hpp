// Element types. Kernel files include this too, so every function has internal linkage.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tv {

using Index = std::ptrdiff_t;

enum class Dtype : uint8_t { boolean, u8, i8, u16, i16, u32, i32, u64, i64, f16, f32, f64 };

static constexpr int item_size(Dtype dtype) {
  constexpr int sizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
  return sizes[static_cast<int>(dtype)];
}

static constexpr bool is_float(Dtype dtype) { return dtype >= Dtype::f16; }

static constexpr Index divide_up(Index value, Index step) { return (value + step - 1) / step; }

static constexpr Index round_up(Index value, Index step) { return divide_up(value, step) * step; }

// Each of these calls f(T{}) with a type that fits `dtype`.

// The unsigned type of its size. Floats that are not negative compare as their bits do.
template <class F>
static auto with_bits(Dtype dtype, F f) {
  if (item_size(dtype) == 1) return f(uint8_t{});
  if (item_size(dtype) == 2) return f(uint16_t{});
  if (item_size(dtype) == 4) return f(uint32_t{});
  return f(uint64_t{});
}

template <class F>
static auto with_integer(Dtype dtype, F f) {
  if (dtype == Dtype::i8) return f(int8_t{});
  if (dtype == Dtype::i16) return f(int16_t{});
  if (dtype == Dtype::i32) return f(int32_t{});
  if (dtype == Dtype::i64) return f(int64_t{});
  return with_bits(dtype, f);
}

template <class F>
static auto with_number(Dtype dtype, F f) {
  if (dtype == Dtype::f32) return f(float{});
  if (dtype == Dtype::f64) return f(double{});
  return with_integer(dtype, f);
}

template <class F>
static auto with_probability(Dtype dtype, F f) {
  if (dtype == Dtype::u8) return f(uint8_t{});
  if (dtype == Dtype::u16) return f(uint16_t{});
  if (dtype == Dtype::f32) return f(float{});
  return f(double{});
}

}  // namespace tv
