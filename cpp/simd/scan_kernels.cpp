#include "simd/scan_kernels.hpp"

#include "simd/vectors.hpp"

#if defined(__SSE2__) || defined(_M_X64)
#include <immintrin.h>
#endif
#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace tv {
namespace {

// Calls step(rows, first) with the rows from `first` on, `group` at a time. The last row repeats to
// fill the last group.
template <int group, class T, class Step>
TV_INLINE void each_group(Rows rows, Step step) {
  for (int first = 0; first < rows.count; first += group) {
    const T* some[group];
    for (int i = 0; i < group; ++i) {
      some[i] = static_cast<const T*>(rows.data[least(first + i, rows.count - 1)]);
    }
    step(some, first);
  }
}

template <class T>
TV_INLINE void clear_last_chunk(T* row, int length) {
  memset(row + round_up(length, chunk) - chunk, 0, chunk * sizeof(T));
}

template <class T>
bool none_above(const T* __restrict row, int length, uint64_t limit) {
  if (limit >= T(-1)) return true;
  using S = Simd<T>;
  auto high = S::all(T(limit));
  for (Index x = 0, end = round_up(length, chunk); x < end; x += S::width) {
    high = greatest(high, S::load(row + x));
  }
  return !S::any(high ^ T(limit));
}

bool pack_bits(Rows rows, const uint8_t* on, uint8_t* const* planes, uint8_t* __restrict all,
               uint8_t* __restrict any) {
  const int padded = int(round_up(rows.length, chunk));
  using S = Simd<uint8_t>;
  S::V stray{};
  bool checked = false;
  for (int k = 0; k < rows.count; ++k) checked |= on[k] != 0;
  each_group<8, uint8_t>(rows, [&](const uint8_t* const(&some)[8], int first) {
    uint8_t* __restrict plane = planes[first / 8];
    const int members = least(8, rows.count - first);
    const uint8_t everyone = uint8_t((1 << members) - 1), later = first > 0;
    uint8_t values[8];
    for (int i = 0; i < 8; ++i) values[i] = on[first + least(i, members - 1)];
    clear_last_chunk(plane, rows.length);
    with_flag(checked, [&](auto check) {
      each_chunk(rows.length, [&](Index start) {
        for (Index x = start; x < start + chunk; x += S::width) {
          S::V bits{};
#pragma GCC unroll 8
          for (int i = 7; i >= 0; --i) {
            const S::V bytes = S::load(some[i] + x);
            bits = bits + bits + least(bytes, S::all(1));
            if (check) {
              stray |= least<S::V>(bytes, bytes ^ values[i]) & S::all(values[i] ? 255 : 0);
            }
          }
          S::store(plane + x, bits & everyone);
        }
      });
    });
    for (int x = 0; x < padded; x += S::width) {
      const S::V bits = S::load(plane + x);
      const S::V before = later ? S::load(all + x) : S::all(1);
      S::store(all + x, bits == everyone ? before : S::all(0));
      S::store(any + x, least(bits, S::all(1)) | (later ? S::load(any + x) : S::all(0)));
    }
  });
  return !S::any(stray);
}

void count_bits(Rows planes, uint8_t* __restrict counts) {
  const int padded = int(round_up(planes.length, chunk));
  memset(counts, 0, padded);
  for (int g = 0; g < planes.count; ++g) {
    const uint8_t* __restrict plane = static_cast<const uint8_t*>(planes.data[g]);
    TV_EACH(x, padded) {
      const uint8_t twos = plane[x] - (plane[x] >> 1 & 0x55);
      const uint8_t fours = (twos & 0x33) + (twos >> 2 & 0x33);
      counts[x] += (fours & 15) + (fours >> 4);
    }
  }
}

template <class T>
bool extremes_of(Rows rows, uint64_t limit, T* __restrict low, T* __restrict high) {
  clear_last_chunk(low, rows.length);
  clear_last_chunk(high, rows.length);
  using S = Simd<T>;
  each_group<4, T>(rows, [&](const T* const(&some)[4], int first) {
    with_flag(first > 0, [&](auto later) {
      each_chunk(rows.length, [&](Index start) {
        for (Index x = start; x < start + chunk; x += S::width) {
          const auto a = S::load(some[0] + x), b = S::load(some[1] + x);
          const auto c = S::load(some[2] + x), d = S::load(some[3] + x);
          const auto small = least(least(a, b), least(c, d));
          const auto large = greatest(greatest(a, b), greatest(c, d));
          S::store(low + x, later ? least(small, S::load(low + x)) : small);
          S::store(high + x, later ? greatest(large, S::load(high + x)) : large);
        }
      });
    });
  });
  return none_above(high, rows.length, limit);
}

bool extremes(Rows rows, uint64_t limit, void* low, void* high) {
  return with_bits(rows.dtype, [&](auto type) {
    using T = decltype(type);
    return extremes_of(rows, limit, static_cast<T*>(low), static_cast<T*>(high));
  });
}

template <class T>
bool argmax_of(Rows rows, uint64_t limit, T* __restrict high, uint16_t* __restrict best) {
  using S = Simd<std::conditional_t<sizeof(T) == 1, uint16_t, T>>;
  clear_last_chunk(high, rows.length);
  each_chunk(rows.length, [&](Index start) {
    for (Index x = start; x < start + chunk; x += S::width) {
      const auto top = last_greatest<S>(
          rows.count, [&](int c) { return static_cast<const T*>(rows.data[c]) + x; });
      S::store(high + x, top.value);
      S::store(best + x, top.index);
    }
  });
  if (rows.length < chunk) memset(best + rows.length, 0, (chunk - rows.length) * sizeof *best);
  return none_above(high, rows.length, limit);
}

bool argmax(Rows rows, uint64_t limit, void* high, uint16_t* best) {
  return with_bits(rows.dtype, [&](auto type) {
    return argmax_of(rows, limit, static_cast<decltype(type)*>(high), best);
  });
}

template <class T, class Rule>
TV_INLINE bool split(const void* lows, const void* highs, int length, uint8_t* __restrict mixed,
                     uint8_t* __restrict full, Rule rule) {
  const T* __restrict low = static_cast<const T*>(lows);
  const T* __restrict high = static_cast<const T*>(highs);
  uint8_t seen[chunk] = {};
  for (Index x = 0; x < length; x += chunk) {
    TV_EACH(p, chunk) {
      rule(low[x + p], high[x + p], mixed[x + p], full[x + p]);
      seen[p] |= full[x + p];
    }
  }
  return any_set<chunk>(seen);
}

bool split_range(const void* low, const void* high, Dtype dtype, int length, uint64_t some_from,
                 uint64_t full_from, uint8_t* mixed, uint8_t* full) {
  return with_bits(dtype, [&](auto type) {
    using T = decltype(type);
    const T some = T(some_from), enough = T(full_from);
    return split<T>(low, high, length, mixed, full,
                    [=](T small, T large, uint8_t& is_mixed, uint8_t& is_full) {
                      is_mixed = (large >= some) & (small < enough);
                      is_full = small >= enough;
                    });
  });
}

bool split_labels(const void* low, const void* high, Dtype dtype, int length, uint8_t* mixed,
                  uint8_t* full) {
  return with_bits(dtype, [&](auto type) {
    using T = decltype(type);
    return split<T>(low, high, length, mixed, full,
                    [](T small, T large, uint8_t& is_mixed, uint8_t& is_full) {
                      is_mixed = small != large;
                      is_full = (small == large) & (small != 0);
                    });
  });
}

void merge_full(const uint8_t* __restrict full, int length, uint8_t* __restrict common,
                uint8_t* __restrict mixed) {
  const int padded = int(round_up(length, chunk));
  TV_EACH(x, padded) {
    mixed[x] |= full[x] & common[x];
    common[x] |= full[x];
  }
}

int count_flags(const uint8_t* flags, int length) {
  int count = 0;
  for (int x = 0; x < length; ++x) count += flags[x];
  return count;
}

// One bit for each of a chunk of flags, which are 0 or 1.
TV_INLINE uint64_t flag_bits(const uint8_t* flags) {
  uint64_t bits = 0;
#if defined(__AVX512BW__)
  const __m512i bytes = _mm512_loadu_si512(flags);
  bits = _mm512_test_epi8_mask(bytes, bytes);
#elif defined(__SSE2__) || defined(_M_X64)
  for (int i = 0; i < chunk; i += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(flags + i));
    bits |= uint64_t(_mm_movemask_epi8(_mm_slli_epi16(bytes, 7))) << i;
  }
#else
  for (int i = 0; i < chunk; i += 8) {
    uint64_t bytes;
    memcpy(&bytes, flags + i, 8);
    bits |= (bytes * 0x0102040810204080 >> 56) << i;
  }
#endif
  return bits;
}

TV_INLINE int32_t* list_bits(uint64_t bits, int start, int32_t* next) {
#if defined(__AVX512F__)
  const __m512i steps = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
  for (int i = 0; i < chunk; i += 16) {
    const __mmask16 some = __mmask16(bits >> i);
    const __m512i places = _mm512_add_epi32(steps, _mm512_set1_epi32(start + i));
    _mm512_storeu_si512(next, _mm512_mask_compress_epi32(places, some, places));
    next += _mm_popcnt_u32(some);
  }
#else
  if (bits == ~uint64_t{0}) {
    TV_EACH(p, chunk) next[p] = start + p;
    return next + chunk;
  }
  for (; bits; bits &= bits - 1) {
#ifdef _MSC_VER
    unsigned long lowest;
    _BitScanForward64(&lowest, bits);
#else
    const int lowest = __builtin_ctzll(bits);
#endif
    *next++ = start + int(lowest);
  }
#endif
  return next;
}

int list(const uint8_t* flags, int begin, int end, int32_t* positions) {
  int32_t* next = positions;
  for (int x = begin / chunk * chunk; x < end; x += chunk) {
    uint64_t bits = flag_bits(flags + x);
    if (x < begin) bits &= ~uint64_t{0} << (begin - x);
    if (end - x < chunk) bits &= ~(~uint64_t{0} << (end - x));
    if (bits) next = list_bits(bits, x, next);
  }
  return int(next - positions);
}

template <class T>
void gather_of(Rows rows, const int32_t* __restrict positions, int count, T* __restrict blocks) {
  const Index block_size = Index(rows.count) * lanes;
  for (int first = 0; first < count; first += lanes, blocks += block_size) {
    const int32_t* __restrict x = positions + first;
    const bool run = count - first >= lanes && x[lanes - 1] - x[0] == lanes - 1;
    for (int k = 0; k < rows.count; ++k) {
      const T* __restrict row = static_cast<const T*>(rows.data[k]);
      T* __restrict target = blocks + Index(k) * lanes;
      if (run) {
        memcpy(target, row + x[0], lanes * sizeof(T));
      } else {
        for (int p = 0; p < lanes; ++p) target[p] = row[x[p]];
      }
    }
    if (const int used = count - first; used < lanes) {
      T keep[lanes];
      TV_EACH(p, lanes) keep[p] = p < used ? T(-1) : T(0);
      for (Index at = 0; at < block_size; at += lanes) TV_EACH(p, lanes) blocks[at + p] &= keep[p];
    }
  }
}

void gather(Rows rows, const int32_t* positions, int count, void* blocks) {
  with_bits(rows.dtype, [&](auto type) {
    gather_of(rows, positions, count, static_cast<decltype(type)*>(blocks));
  });
}

}  // namespace

const ScanKernels TV_ISA::scan_kernels = {pack_bits,   count_bits,   extremes,   argmax,
                                          split_range, split_labels, merge_full, count_flags,
                                          list,        gather};

}  // namespace tv
