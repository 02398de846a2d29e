#include "simd/decode_kernels.hpp"

#include "simd/vectors.hpp"

namespace tv {
namespace {

void unpack_bits(const uint8_t* planes, int members, int32_t* labels) {
  for (int first = 0; first < members; first += 8, planes += lanes) {
    const int end = least(members, first + 8);
    TV_EACH_VECTOR(p, Ints) {
      Ints::V bits = Ints::load(planes + p);
      for (int k = first; k < end; ++k, bits >>= 1) Ints::store(labels + k * lanes + p, bits & 1);
    }
  }
}

template <class T>
bool narrow_labels(const T* __restrict ids, int members, int32_t* __restrict labels) {
  const int size = members * lanes;
  using S = Simd<std::conditional_t<sizeof(T) < 4, int32_t, std::make_unsigned_t<T>>>;
  typename S::V lost{};
  for (int i = 0; i < size; i += S::width) {
    const auto id = S::load(ids + i);
    S::store(labels + i, id);
    // A signed id fits if adding 2^31 leaves 32 bits.
    if constexpr (std::is_same_v<T, int64_t>) lost |= (id + 0x80000000u) >> 32;
    if constexpr (std::is_unsigned_v<T> && sizeof(T) >= 4) lost |= id >> 31;
  }
  if (!S::any(lost)) return false;
  for (int k = 0; k < size; k += lanes) {
    int32_t rank[lanes] = {};
    for (int i = 0; i < size; i += lanes) {
      TV_EACH(p, lanes) {
        const T own = ids[k + p], other = ids[i + p];
        rank[p] +=
            int((other > 0) & (other <= own)) - int((other != 0) & (other < 1) & (other >= own));
      }
    }
    TV_EACH(p, lanes) labels[k + p] = rank[p];
  }
  return true;
}

template <class Bits>
void harden(const Bits* values, const BlockFormat& format, int32_t* labels) {
  // Probabilities leave the top bit clear, and signed comparisons are the quicker ones.
  using T = std::conditional_t<sizeof(Bits) == 8, int64_t, int32_t>;
  using S = Simd<T>;
  const Index size = format.members * lanes, classes = format.classes;
  if (classes == 1) {
    const auto cutoff = S::all(T(format.cutoff_bits));
    for (Index i = 0; i < size; i += S::width) {
      S::store(labels + i, S::load(values + i) >= cutoff ? S::all(1) : S::all(0));
    }
    return;
  }
  for (Index k = 0; k < size; k += lanes) {
    TV_EACH_VECTOR(p, S) {
      const Bits* member = values + k * classes + p;
      S::store(labels + k + p,
               last_greatest<S>(int(classes), [=](int c) { return member + c * lanes; }).index);
    }
  }
}

bool labels(const BlockFormat& format, const void* block, int32_t* result) {
  if (format.coding == Coding::labels) {
    return with_integer(format.dtype, [&](auto type) {
      return narrow_labels(static_cast<const decltype(type)*>(block), format.members, result);
    });
  }
  if (format.coding == Coding::bits) {
    unpack_bits(static_cast<const uint8_t*>(block), format.members, result);
  } else {
    with_bits(format.dtype, [&](auto type) {
      harden(static_cast<const decltype(type)*>(block), format, result);
    });
  }
  return false;
}

template <class T>
void ramp_masses(const T* __restrict values, int members, double one, Ramp ramp,
                 int32_t* __restrict masses) {
  // A multiplication stands in for the two divisions, unless a result is too near a half to trust.
  const double steepness = full_mass / (ramp.high - ramp.low);
  const double slope = steepness / one, offset = -ramp.low * steepness;
  const int size = members * lanes;
  const double safe = 0.25 - steepness * 1e-14;
  Doubles::V farthest{};
  for (int i = 0; i < size; i += Doubles::width) {
    const auto line = Doubles::load(values + i) * slope + offset;
    const auto mass = least(greatest(Doubles::all(0), line), Doubles::all(full_mass));
    const auto rounded = nearest_whole(mass);
    farthest = greatest(farthest, (mass - rounded) * (mass - rounded));
    Doubles::store(masses + i, rounded);
  }
  if (Doubles::any(farthest < safe ? Doubles::all(0) : Doubles::all(1))) {
    TV_EACH(i, size) masses[i] = int32_t(mass_of(values[i] / one, ramp));
  }
}

void masses(const void* block, Dtype dtype, int members, double one, Ramp ramp, int32_t* result) {
  with_probability(dtype, [&](auto type) {
    ramp_masses(static_cast<const decltype(type)*>(block), members, one, ramp, result);
  });
}

void doubles(const void* block, Dtype dtype, int depth, double* __restrict values) {
  const auto widen = [=](const auto* __restrict source) {
    for (Index i = 0; i < Index(depth) * lanes; i += Doubles::width) {
      Doubles::store(values + i, Doubles::load(source + i));
    }
  };
  if (dtype == Dtype::i32) return widen(static_cast<const int32_t*>(block));
  with_probability(dtype, [&](auto type) { widen(static_cast<const decltype(type)*>(block)); });
}

}  // namespace

const DecodeKernels TV_ISA::decode_kernels = {labels, masses, doubles};

}  // namespace tv
