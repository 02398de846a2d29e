// The bits of a word, for kernel files only.
#pragma once

#include "simd/lanes.hpp"

#if defined(__SSE2__) || defined(_M_X64)
#include <immintrin.h>
#endif
#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace tv {
namespace {

TV_INLINE uint64_t set_bits(uint64_t word) {
#if defined(__AVX2__)
  return uint64_t(_mm_popcnt_u64(word));
#else
  word -= word >> 1 & 0x5555555555555555;
  word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
  return ((word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
#endif
}

// The place of the lowest bit that is set. There must be one.
TV_INLINE int lowest_bit(uint64_t word) {
#ifdef _MSC_VER
  unsigned long lowest;
  _BitScanForward64(&lowest, word);
  return int(lowest);
#else
  return __builtin_ctzll(word);
#endif
}

}  // namespace
}  // namespace tv
