// Native vectors of words, for the two things that compilers do not vectorise from plain loops:
// transposing, and holding a running sum in registers. For kernel files only.
#pragma once

#include <utility>

#include "simd/lanes.hpp"

namespace tv {
namespace {

#if defined(__clang__) || __GNUC__ >= 12

#if defined(__AVX512F__)
constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif

template <class Word>
struct Vectors {
  typedef Word Vector __attribute__((vector_size(vector_bytes), may_alias));
  static constexpr int width = vector_bytes / sizeof(Word);

  // Swaps the off-diagonal squares of side `step`, then of half that side.
  template <int step = width / 2>
  static TV_INLINE void transpose(Vector (&rows)[width]) {
    if constexpr (step > 0) {
#pragma GCC unroll 16
      for (int i = 0; i < width; ++i) {
        if (!(i & step)) exchange<step>(rows[i], rows[i | step], std::make_index_sequence<width>{});
      }
      transpose<step / 2>(rows);
    }
  }

  template <int step, size_t... i>
  static TV_INLINE void exchange(Vector& a, Vector& b, std::index_sequence<i...>) {
    const Vector upper = __builtin_shufflevector(a, b, (i & step ? width + i - step : i)...);
    b = __builtin_shufflevector(a, b, (i & step ? width + i : i + step)...);
    a = upper;
  }
};

#else

template <class Word>
struct Vectors {
  using Vector = Word;
  static constexpr int width = 1;
  static TV_INLINE void transpose(Vector (&)[width]) {}
};

#endif

}  // namespace
}  // namespace tv
