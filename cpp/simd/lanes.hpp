// Helpers for kernel files, all with internal linkage (see dispatch.hpp).
#pragma once

#include <cstring>
#include <type_traits>

#include "simd/blocks.hpp"

#if defined(_MSC_VER) && !defined(__clang__)
#define TV_SIMD
#define TV_INLINE __forceinline
#define TV_INLINE_LAMBDA
#else
#define TV_SIMD _Pragma("omp simd")
#define TV_INLINE inline __attribute__((always_inline))
#define TV_INLINE_LAMBDA __attribute__((always_inline))
#endif

// A loop whose iterations are independent, for the compiler to vectorise.
#define TV_EACH(i, count) TV_SIMD for (int i = 0; i < (count); ++i)

namespace tv {
namespace {

template <class T>
TV_INLINE T least(T a, T b) {
  return b < a ? b : a;
}

template <class T>
TV_INLINE T greatest(T a, T b) {
  return a < b ? b : a;
}

template <class T>
TV_INLINE T magnitude(T value) {
  return greatest(value, -value);
}

template <class To, class From>
TV_INLINE To same_bits(From value) {
  To result;
  memcpy(&result, &value, sizeof result);
  return result;
}

// Half to even, for 0 <= value < 2^52. SSE2 has no rounding instruction.
template <class T>
TV_INLINE T nearest_whole(T value) {
  return (value + 0x1p52) - 0x1p52;
}

// Calls step(x) for each chunk of a member's row. The last chunk overlaps the one before it, which
// spares a scalar tail; steps must therefore be safe to repeat.
template <class Step>
TV_INLINE void each_chunk(int length, Step step) {
  const int last = greatest(length - chunk, 0);
  for (int start = 0; start < length; start += chunk) step(Index(least(start, last)));
}

// Not std::bool_constant, whose conversion would be a function shared with the baseline.
template <bool on>
struct Flag {
  static constexpr bool value = on;
  constexpr operator bool() const { return on; }
};

// Makes a run-time flag a constant in `f`.
template <class F>
TV_INLINE void with_flag(bool flag, F f) {
  flag ? f(Flag<true>{}) : f(Flag<false>{});
}

template <int count, class T>
TV_INLINE bool any_set(const T* values) {
  T seen = 0;
  for (int i = 0; i < count; ++i) seen |= values[i];
  return seen != 0;
}

}  // namespace
}  // namespace tv
