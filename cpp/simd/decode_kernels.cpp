#include "simd/decode_kernels.hpp"

#include "simd/lanes.hpp"

namespace tv {
namespace {

void unpack_bits(const uint8_t* __restrict planes, int members, int32_t* __restrict labels) {
  for (int first = 0; first < members; first += 8, planes += lanes) {
    int32_t bits[lanes];
    TV_EACH(p, lanes) bits[p] = planes[p];
    for (int k = first; k < least(members, first + 8); ++k, labels += lanes) {
      TV_EACH(p, lanes) labels[p] = bits[p] >> (k - first) & 1;
    }
  }
}

template <class T>
bool narrow_labels(const T* __restrict ids, int members, int32_t* __restrict labels) {
  const int size = members * lanes;
  T lost = 0;
  for (int i = 0; i < size; ++i) {
    labels[i] = int32_t(ids[i]);
    if constexpr (sizeof(T) >= 4) lost |= T(-1) < 0 ? ids[i] ^ T(labels[i]) : ids[i] >> 31;
  }
  if (!lost) return false;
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
void harden(const Bits* __restrict values, const BlockFormat& format, int32_t* __restrict labels) {
  const int size = format.members * lanes, classes = format.classes;
  if (classes == 1) {
    const Bits cutoff = Bits(format.cutoff_bits);
    TV_EACH(i, size) labels[i] = values[i] >= cutoff;
    return;
  }
  for (int k = 0; k < size; k += lanes) {
    Bits high[lanes] = {};
    int32_t best[lanes] = {};
    for (int c = 0; c < classes; ++c, values += lanes) {
      TV_EACH(p, lanes) {
        best[p] = values[p] >= high[p] ? c : best[p];
        high[p] = greatest(high[p], values[p]);
      }
    }
    TV_EACH(p, lanes) labels[k + p] = best[p];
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
  double farthest[lanes] = {};
  for (int k = 0; k < size; k += lanes) {
    TV_EACH(p, lanes) {
      const double mass = least(greatest(0.0, values[k + p] * slope + offset), double(full_mass));
      const int32_t rounded = int32_t(mass + 0.5);
      farthest[p] = greatest(farthest[p], (mass - rounded) * (mass - rounded));
      masses[k + p] = rounded;
    }
  }
  const double safe = 0.25 - steepness * 1e-14;
  int unsafe = 0;
  for (int p = 0; p < lanes; ++p) unsafe |= !(farthest[p] < safe);
  if (unsafe) TV_EACH(i, size) masses[i] = int32_t(mass_of(values[i] / one, ramp));
}

void masses(const void* block, Dtype dtype, int members, double one, Ramp ramp, int32_t* result) {
  with_probability(dtype, [&](auto type) {
    ramp_masses(static_cast<const decltype(type)*>(block), members, one, ramp, result);
  });
}

void doubles(const void* block, Dtype dtype, int depth, double* __restrict values) {
  const auto widen = [=](const auto* __restrict source) {
    for (Index k = 0; k < Index(depth) * lanes; k += lanes) {
      TV_EACH(p, lanes) values[k + p] = source[k + p];
    }
  };
  if (dtype == Dtype::i32) return widen(static_cast<const int32_t*>(block));
  with_probability(dtype, [&](auto type) { widen(static_cast<const decltype(type)*>(block)); });
}

}  // namespace

const DecodeKernels TV_ISA::decode_kernels = {labels, masses, doubles};

}  // namespace tv
