// Half-precision floats, for kernel files only.
#pragma once

#include "simd/vectors.hpp"

#if defined(TV_VECTOR_EXTENSIONS) && (defined(__AVX512F__) || defined(__F16C__))
#include <immintrin.h>
#endif

namespace tv {
namespace {

// One vector of them.
TV_INLINE Floats::V widened(const uint16_t* halves) {
#if defined(TV_VECTOR_EXTENSIONS) && defined(__AVX512F__)
  const __m256i bits = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(halves));
  return Floats::V(_mm512_maskz_cvtph_ps(0xffff, bits));
#elif defined(TV_VECTOR_EXTENSIONS) && defined(__AVX2__) && defined(__F16C__)
  return Floats::V(_mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(halves))));
#else
  using Bits = Simd<uint32_t>;
  const Ints::V half = Ints::load(halves), rest = half & 0x7fff;
  const Ints::V normal =
      (rest << 13) + (rest >= 0x7c00 ? Ints::all(224 << 23) : Ints::all(112 << 23));
  const Ints::V subnormal = same_bits<Ints::V>(Floats::V(Floats::from(rest) * 0x1p-24f));
  const Bits::V sign = Bits::from(Ints::V(half ^ rest)) << 16;
  return same_bits<Floats::V>(sign | Bits::from(Ints::V(rest < 0x400 ? subnormal : normal)));
#endif
}

}  // namespace
}  // namespace tv
