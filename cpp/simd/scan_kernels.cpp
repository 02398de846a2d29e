#include "simd/scan_kernels.hpp"

#include "simd/bits.hpp"
#include "simd/vectors.hpp"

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

using Bytes = Simd<uint8_t>;

TV_INLINE bool is_checked(Rows rows, const uint8_t* on) {
  bool checked = false;
  for (int k = 0; k < rows.count; ++k) checked |= on[k] != 0;
  return checked;
}

// Not zero where a byte is neither 0 nor `on`, unless that is 0.
TV_INLINE Bytes::V strays(Bytes::V bytes, uint8_t on) {
  return least<Bytes::V>(bytes, bytes ^ Bytes::all(on)) & Bytes::all(on ? 255 : 0);
}

bool pack_bits(Rows rows, const uint8_t* on, uint8_t* const* planes, uint8_t* __restrict all,
               uint8_t* __restrict any) {
  const int padded = int(round_up(rows.length, chunk));
  using S = Bytes;
  S::V stray{};
  const bool checked = is_checked(rows, on);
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
            if (check) stray |= strays(bytes, values[i]);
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

bool count_heads(Rows rows, const uint8_t* on, uint8_t* counts) {
  Bytes::V stray{};
  clear_last_chunk(counts, rows.length);
  const auto count = [&](auto check, Index begin, Index end) {
    memset(counts + begin, 0, end - begin);
    each_group<4, uint8_t>(rows, [&](const uint8_t* const(&some)[4], int first) {
      uint8_t values[4], worth[4];
      for (int i = 0; i < 4; ++i) {
        values[i] = on[least(first + i, rows.count - 1)], worth[i] = first + i < rows.count;
      }
      for (Index x = begin; x < end; x += Bytes::width) {
        Bytes::V sum = Bytes::load(counts + x);
#pragma GCC unroll 4
        for (int i = 0; i < 4; ++i) {
          const Bytes::V bytes = Bytes::load(some[i] + x);
          sum += least(bytes, Bytes::all(worth[i]));
          if (check) stray |= strays(bytes, values[i]);
        }
        Bytes::store(counts + x, sum);
      }
    });
  };
  with_flag(is_checked(rows, on), [&](auto check) {
    // The last chunk overlaps the one before it, and is counted afresh.
    const int length = greatest(rows.length, chunk);
    count(check, 0, length / chunk * chunk);
    if (length % chunk) count(check, length - chunk, length);
  });
  return !Bytes::any(stray);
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

// One bit for each byte of a chunk that is not zero.
TV_INLINE uint64_t flag_bits(const uint8_t* flags) {
#if defined(__AVX512BW__)
  const __m512i bytes = _mm512_loadu_si512(flags);
  return _mm512_test_epi8_mask(bytes, bytes);
#elif defined(__SSE2__) || defined(_M_X64)
  uint64_t zeros = 0;
  for (int i = 0; i < chunk; i += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(flags + i));
    zeros |= uint64_t(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128()))) << i;
  }
  return ~zeros;
#else
  constexpr uint64_t low = 0x7f7f7f7f7f7f7f7f;
  uint64_t bits = 0;
  for (int i = 0; i < chunk; i += 8) {
    uint64_t bytes;
    memcpy(&bytes, flags + i, 8);
    const uint64_t ones = ((((bytes & low) + low) | bytes) & ~low) >> 7;
    bits |= (ones * 0x0102040810204080 >> 56) << i;
  }
  return bits;
#endif
}

// Words that all members have alike add the same to every pair. Counts their bits in `common`,
// moves the other words to the front of each row, and returns how many those are.
Index drop_shared_words(uint64_t* __restrict words, Index n, Index width, uint64_t& common) {
  uint64_t* differences = words + n * width;
  TV_EACH(w, int(width)) differences[w] = 0;
  for (Index k = 1; k < n; ++k)
    TV_EACH(w, int(width)) differences[w] |= words[k * width + w] ^ words[w];
  uint64_t shared = 0, *places = differences;
  Index mixed = 0;
  for (Index w = 0; w < width; ++w) {
    const bool differs = differences[w] != 0;
    shared += set_bits(words[w] & (uint64_t(differs) - 1));
    places[mixed] = uint64_t(w);
    mixed += differs;
  }
  for (uint64_t* row = words; mixed < width && row < words + n * width; row += width) {
    for (Index w = 0; w < mixed; ++w) row[w] = row[places[w]];
  }
  common = shared;
  return mixed;
}

bool count_overlaps(Rows rows, const uint8_t* on, uint64_t* __restrict words,
                    uint64_t* __restrict sums) {
  const int length = greatest(rows.length, chunk);
  const Index width = divide_up(length, chunk), n = rows.count;
  Bytes::V stray{};
  for (Index k = 0; k < n; ++k) {
    const uint8_t* row = static_cast<const uint8_t*>(rows.data[k]);
    uint64_t* next = words + k * width;
    with_flag(on[k], [&, value = on[k]](auto check) {
      each_chunk(length, [&](Index x) {
        *next++ = flag_bits(row + x);
        for (int p = 0; check && p < chunk; p += Bytes::width) {
          stray |= strays(Bytes::load(row + x + p), value);
        }
      });
    });
    next[-1] >>= width * chunk - length;  // what the chunk before it has too
  }
  // With few members, all pairs cost less than finding the words that they share.
  uint64_t common = 0;
  const Index mixed = n <= 4 ? width : drop_shared_words(words, n, width, common);
  for (const uint64_t* b = words; b < words + n * width; b += width) {
    for (const uint64_t* a = words; a <= b; a += width) {
      uint64_t both = common;
#pragma GCC unroll 4
      for (Index w = 0; w < mixed; ++w) both += set_bits(a[w] & b[w]);
      *sums++ += both;
    }
  }
  return !Bytes::any(stray);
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
  for (; bits; bits &= bits - 1) *next++ = start + lowest_bit(bits);
#endif
  return next;
}

int count_flags(const uint8_t* flags, int length) {
  int count = 0, x = 0;
  for (; x + chunk <= length; x += chunk) count += int(set_bits(flag_bits(flags + x)));
  for (; x < length; ++x) count += flags[x];
  return count;
}

void pack_flags(const uint8_t* flags, int length, uint64_t* bits) {
  for (int x = 0; x < length; x += chunk) *bits++ = flag_bits(flags + x);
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

const ScanKernels TV_ISA::scan_kernels = {pack_bits,   count_heads, count_overlaps, extremes,
                                          argmax,      split_range, split_labels,   merge_full,
                                          count_flags, pack_flags,  list,           gather};

}  // namespace tv
