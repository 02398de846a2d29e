// The instruction set's own vectors, for kernel files only.
//
// Element-wise loops vectorise well as they are. Loops that select, carry a sum or change width do
// not: GCC turns them into masked stores and round trips through memory, at several times the cost.
// Those are written on these types, which take the usual operators and `a < b ? x : y`. A compiler
// without vector extensions gets one lane, and the same results.
#pragma once

#include <type_traits>
#include <utility>

#include "simd/lanes.hpp"

#if (defined(__clang__) || __GNUC__ >= 12) && !defined(TV_ONE_LANE)
#define TV_VECTOR_EXTENSIONS
#endif

// Steps through the lanes of a block, one vector of `Simd` at a time.
#define TV_EACH_VECTOR(p, Simd) for (int p = 0; p < lanes; p += Simd::width)

namespace tv {
namespace {

#if !defined(TV_VECTOR_EXTENSIONS)
constexpr int vector_bytes = 0;
#elif defined(__AVX512F__)
constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif

// As many lanes of T as a register holds of the wider of T and Beside.
template <class T, class Beside = T>
struct Simd {
  static constexpr int widest = sizeof(T) > sizeof(Beside) ? sizeof(T) : sizeof(Beside);
  static constexpr int width = vector_bytes ? vector_bytes / widest : 1;
  template <class U>
  using Like = Simd<U, std::conditional_t<(sizeof(T) > sizeof(Beside)), T, Beside>>;

#ifdef TV_VECTOR_EXTENSIONS
  typedef T V __attribute__((vector_size(width * sizeof(T))));
  typedef T Unaligned __attribute__((vector_size(width * sizeof(T)), aligned(sizeof(T))));

  template <class Other>
  static TV_INLINE V from(Other other) {
    using U = std::decay_t<decltype(other[0])>;
    if constexpr (std::is_same_v<U, T>) {
      return other;
    } else if constexpr (std::is_floating_point_v<T> && sizeof(U) < 4) {
      return from(Like<int32_t>::from(other));
    } else if constexpr (std::is_floating_point_v<T> && std::is_same_v<U, uint64_t> &&
                         vector_bytes < 64) {
      // There is no such instruction, so each half is placed in a double's mantissa.
      using D = typename Simd<double>::V;
      const D high = D(other >> 32 | 0x4530000000000000) - (0x1p84 + 0x1p52);
      return from(high + D((other & 0xffffffff) | 0x4330000000000000));
    } else {
      return each(other, std::make_index_sequence<width>{});
    }
  }

  static TV_INLINE V all(T value) { return repeat(value, std::make_index_sequence<width>{}); }

  // Swaps the off-diagonal squares of side `step`, then of half that side.
  template <int step = width / 2>
  static TV_INLINE void transpose(V (&rows)[width]) {
    if constexpr (step > 0) {
#pragma GCC unroll 16
      for (int i = 0; i < width; ++i) {
        if (!(i & step)) exchange<step>(rows[i], rows[i | step], std::make_index_sequence<width>{});
      }
      transpose<step / 2>(rows);
    }
  }
#else
  using V = T;
  using Unaligned = T;
  template <class Other>
  static TV_INLINE V from(Other other) {
    return V(other);
  }
  static TV_INLINE V all(T value) { return value; }
  static TV_INLINE void transpose(V (&)[width]) {}
#endif

  // Loads and stores convert, if memory holds another type.
  template <class U>
  static TV_INLINE V load(const U* at) {
    using Source = Like<U>;
    static_assert(Source::width == width, "name the wider type as Beside");
    return from(typename Source::V(*reinterpret_cast<const typename Source::Unaligned*>(at)));
  }

  template <class U>
  static TV_INLINE void store(U* at, V value) {
    static_assert(Like<U>::width == width, "name the wider type as Beside");
    *reinterpret_cast<typename Like<U>::Unaligned*>(at) = Like<U>::from(value);
  }

  static TV_INLINE bool any(V value) {
    constexpr int size = sizeof value, count = size < 8 ? 1 : size / 8;
    uint64_t parts[count] = {};
    memcpy(parts, &value, size);
    return any_set<count>(parts);
  }

#ifdef TV_VECTOR_EXTENSIONS
 private:
  template <class Other, size_t... i>
  static TV_INLINE V each(Other other, std::index_sequence<i...>) {
    return V{T(other[i])...};
  }

  template <size_t... i>
  static TV_INLINE V repeat(T value, std::index_sequence<i...>) {
    return V{(void(i), value)...};
  }

  template <int step, size_t... i>
  static TV_INLINE void exchange(V& a, V& b, std::index_sequence<i...>) {
    const V upper = __builtin_shufflevector(a, b, (i & step ? width + i - step : i)...);
    b = __builtin_shufflevector(a, b, (i & step ? width + i : i + step)...);
    a = upper;
  }
#endif
};

using Doubles = Simd<double>;
using Floats = Simd<float>;
using Ints = Simd<int32_t>;

// In each lane, the greatest of the vectors at at(0) ... at(count - 1), and the last place it has.
template <class S, class At>
TV_INLINE auto last_greatest(int count, At at) {
  struct {
    typename S::V value, index;
  } best{S::load(at(0)), {}};
  typename S::V index{};
  for (int i = 1; i < count; ++i) {
    const auto value = S::load(at(i));
    index += 1;
    best.index = value >= best.value ? index : best.index;
    best.value = greatest(best.value, value);
  }
  return best;
}

}  // namespace
}  // namespace tv
