#include "simd/consensus_kernels.hpp"

#include "simd/vectors.hpp"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace tv {
namespace {

// Labels are compared in lanes that are wide enough for a support.
template <class T>
using Wide = std::conditional_t<sizeof(T) == 1, uint16_t, T>;

template <class T>
TV_INLINE auto load_labels(const T* at) {
  using S = Simd<Wide<T>>;
#if defined(TV_VECTOR_EXTENSIONS) && defined(__SSE2__) && !defined(__AVX2__)
  // For SSE2, GCC would widen the bytes one by one.
  if constexpr (sizeof(T) == 1) {
    const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(at));
    return typename S::V(_mm_unpacklo_epi8(bytes, _mm_setzero_si128()));
  }
#endif
  return S::load(at);
}

// Writes the support and the voters of candidate `number`, for one vector of pixels.
template <class T, bool has_z, class V>
TV_INLINE void count_votes(const Neighbourhoods& pixels, Index at, const uint16_t* weights,
                           int most_shift, const Candidates& candidates, Index number, int lane,
                           V label) {
  using S = Simd<Wide<T>>;
  const Index step = pixels.step, planes = divide_up(pixels.members, 8);
  V own{}, around{};
  for (int plane = 0; plane < planes; ++plane) {
    V voters{}, bit = S::all(1);
    for (int k = 8 * plane; k < least(8 * plane + 8, pixels.members); ++k, bit += bit) {
      const T* centre = static_cast<const T*>(pixels.rows[k]) + at + lane;
      const V weight = S::all(weights[k]);
      const auto vote = [&](Index offset) TV_INLINE_LAMBDA {
        return load_labels(centre + offset) == label ? weight : V{};
      };
      own += vote(0);
      voters |= load_labels(centre) == label ? bit : V{};
      around += (vote(-1) + vote(1)) + (vote(-step) + vote(step));
      if (has_z) around += vote(2 * step) + vote(3 * step);
    }
    S::store(candidates.voters + (number * planes + plane) * chunk + lane, voters);
  }
  const V plain = own * support_unit, limit = S::all(Wide<T>(most_shift));
  const V smoothed = own * (support_unit - (has_z ? 6 : 4)) + around;
  const V support = greatest<V>(least<V>(smoothed, plain + limit) + limit, plain) - limit;
  S::store(candidates.supports + number * chunk + lane, support);
}

// Each lane steps down through the labels of its own pixel, so ids and their number cost nothing.
template <class T, bool has_z>
void find_labels(const Neighbourhoods& pixels, Index at, const uint16_t* weights, int most_shift,
                 const Candidates& candidates, T sign_bit) {
  using S = Simd<Wide<T>>;
  using V = typename S::V;
  const V sign = S::all(sign_bit);
  for (int lane = 0; lane < chunk; lane += S::width) {
    // With the sign bit flipped, signed labels are in the order of their bits.
    const auto ordered = [&](int k) TV_INLINE_LAMBDA {
      return V(load_labels(static_cast<const T*>(pixels.rows[k]) + at + lane) ^ sign);
    };
    V lowest = ordered(0), current = lowest, counts = S::all(1);
    for (int k = 1; k < pixels.members; ++k) {
      lowest = least(lowest, ordered(k)), current = greatest(current, ordered(k));
    }
    for (Index number = 0;; ++number) {
      const V label = current ^ sign;
      S::store(static_cast<T*>(candidates.labels) + number * chunk + lane, label);
      count_votes<T, has_z>(pixels, at, weights, most_shift, candidates, number, lane, label);
      if (!S::any(current ^ lowest)) break;
      counts += current != lowest ? S::all(1) : V{};
      V next = lowest;
      for (int k = 0; k < pixels.members; ++k) {
        next = greatest<V>(next, ordered(k) < current ? ordered(k) : lowest);
      }
      current = next;
    }
    S::store(candidates.counts + lane, counts);
  }
}

void find_candidates(const Neighbourhoods& pixels, Index at, const uint16_t* weights,
                     int most_shift, const Candidates& candidates) {
  const Dtype dtype = pixels.dtype;
  const bool is_signed =
      dtype == Dtype::i8 || dtype == Dtype::i16 || dtype == Dtype::i32 || dtype == Dtype::i64;
  with_flag(pixels.has_z, [&](auto flag) {
    constexpr bool has_z = decltype(flag)::value;
    with_bits(dtype, [&](auto type) {
      using T = decltype(type);
      const T sign_bit = T(T(is_signed) << (8 * sizeof(T) - 1));
      find_labels<T, has_z>(pixels, at, weights, most_shift, candidates, sign_bit);
    });
  });
}

void weigh_masses(const int32_t* masses, const uint16_t* weights, int members, int classes,
                  int32_t* sums) {
  const Index depth = Index(classes) * lanes;
  for (Index at = 0; at < depth; at += Ints::width) {
    Ints::V sum{};
    for (int k = 0; k < members; ++k) sum += Ints::load(masses + k * depth + at) * int(weights[k]);
    Ints::store(sums + at, sum);
  }
}

void pack_voters(const int32_t* flags, int members, uint8_t* voters) {
  for (int first = 0; first < members; first += 8, voters += lanes) {
    TV_EACH_VECTOR(p, Ints) {
      Ints::V bits{};
      for (int k = least(first + 8, members) - 1; k >= first; --k) {
        bits += bits + Ints::load(flags + k * lanes + p);
      }
      Ints::store(voters + p, bits);
    }
  }
}

template <class T>
void mark_runs_of(const T* __restrict labels, const uint8_t* __restrict counted, int length,
                  uint8_t* __restrict changes) {
  changes[0] = counted[0];
  TV_EACH(x, length - 1) {
    changes[x + 1] =
        (counted[x + 1] ^ counted[x]) | (counted[x + 1] & (labels[x + 1] != labels[x]));
  }
}

void mark_runs(const void* labels, Dtype dtype, const uint8_t* counted, int length,
               uint8_t* changes) {
  with_bits(dtype, [&](auto type) {
    mark_runs_of(static_cast<const decltype(type)*>(labels), counted, length, changes);
  });
}

void cut_levels(uint8_t* bytes, int length, int cut, uint8_t on) {
  const uint8_t least_passing = uint8_t(first_level_byte + cut);
  TV_EACH(x, length) bytes[x] = (bytes[x] == 1) | (bytes[x] >= least_passing) ? on : 0;
}

}  // namespace

const ConsensusKernels TV_ISA::consensus_kernels = {find_candidates, weigh_masses, pack_voters,
                                                    mark_runs, cut_levels};

}  // namespace tv
