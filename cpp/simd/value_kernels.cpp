#include "simd/value_kernels.hpp"

#include "simd/bits.hpp"
#include "simd/vectors.hpp"

namespace tv {
namespace {

// Up to so many values in a chunk are sought one by one.
constexpr int few_values = 3;

template <class T>
void extend_range(const T* values, int length, ValueRange& range) {
  using S = Simd<T>;
  using V = typename S::V;
  constexpr T all_whole = sizeof(T) == 4 ? 0x1p23 : 0x1p52;  // no fraction from here on
  V low = S::all(T(range.least)), low_positive = S::all(T(range.least_positive));
  V high = S::all(T(range.greatest)), fraction{}, nan{};
  const auto take = [&](V value) {
    low = least(low, value);
    low_positive = least(low_positive, value > 0 ? value : low_positive);
    high = greatest(high, value);
    const V size = least(magnitude(value), S::all(all_whole));
    fraction = greatest(fraction, magnitude(size - ((size + all_whole) - all_whole)));
    nan = value == value ? nan : S::all(1);
  };
  int x = 0;
  for (; x + S::width <= length; x += S::width) take(S::load(values + x));
  for (; x < length; ++x) take(S::all(values[x]));
  T lows[S::width], low_positives[S::width], highs[S::width];
  S::store(lows, low), S::store(low_positives, low_positive), S::store(highs, high);
  for (int p = 0; p < S::width; ++p) {
    range.least = least<double>(range.least, lows[p]);
    range.least_positive = least<double>(range.least_positive, low_positives[p]);
    range.greatest = greatest<double>(range.greatest, highs[p]);
  }
  range.has_fraction |= S::any(fraction);
  range.has_nan |= S::any(nan);
}

TV_INLINE Doubles::V rounded_half_up(Doubles::V value) {
  using D = Doubles;
  const D::V raised = value + 0.5, rounder = raised < 0 ? D::all(-0x1p52) : D::all(0x1p52);
  const D::V nearest = (raised + rounder) - rounder;
  const D::V whole = nearest > raised ? nearest - 1 : nearest;
  return magnitude(value) < 0x1p52 ? whole : value == value ? value : D::V{};
}

struct PixelBits {
  uint64_t of[chunk] = {};
  constexpr PixelBits() {
    for (int x = 0; x < chunk; ++x) of[x] = uint64_t{1} << x;
  }
};

constexpr PixelBits bits;
using Words = Simd<uint64_t>;

// Notes at each pixel that holds `value` which pixels do, and returns those.
TV_INLINE uint64_t note_pixels_of(double value, Alike& found) {
  Words::V holders{};
  for (int x = 0; x < chunk; x += Words::width) {
    holders |= Doubles::load(found.values + x) == value ? Words::load(bits.of + x) : Words::V{};
  }
  uint64_t parts[Words::width], all = 0;
  Words::store(parts, holders);
  for (const uint64_t part : parts) all |= part;
  for (int x = 0; x < chunk; x += Words::width) {
    const auto holds = Doubles::load(found.values + x) == value;
    Words::store(found.pixels + x, holds ? Words::all(all) : Words::load(found.pixels + x));
  }
  return all;
}

// The same for all values at once, whose steps do not wait for each other.
TV_INLINE void note_all_pixels(Alike& found) {
  constexpr int parts = 8, step = parts * Words::width;
  for (int start = 0; start < chunk; start += step) {
    Words::V holders[parts] = {};
    for (int other = 0; other < chunk; ++other) {
#pragma GCC unroll 8
      for (int i = 0; i < parts; ++i) {
        const auto same =
            Doubles::load(found.values + start + i * Words::width) == found.values[other];
        holders[i] = same ? holders[i] | bits.of[other] : holders[i];
      }
    }
    for (int i = 0; i < parts; ++i)
      Words::store(found.pixels + start + i * Words::width, holders[i]);
  }
}

void find_alike(const double* values, int length, Alike& found) {
  TV_EACH(x, chunk) found.values[x] = x < length ? values[x] : 0;
  for (int x = 0; x < chunk; x += Doubles::width) {
    Doubles::store(found.values + x, rounded_half_up(Doubles::load(found.values + x)));
  }
  uint64_t left = found.marked = ~note_pixels_of(0, found);
  for (int seen = 0; left; ++seen) {
    if (seen == few_values) return note_all_pixels(found);
    left &= ~note_pixels_of(found.values[lowest_bit(left)], found);
  }
}

int pair_up(const Alike& ours, const Alike& theirs, uint64_t pixels, Cell* cells) {
  int count = 0;
  for (uint64_t left = pixels & (ours.marked | theirs.marked); left;) {
    const int x = lowest_bit(left);
    const uint64_t same = left & ours.pixels[x] & theirs.pixels[x];
    cells[count++] = {ours.values[x], theirs.values[x], double(int(set_bits(same)))};
    left ^= same;
  }
  return count;
}

}  // namespace

const ValueKernels TV_ISA::value_kernels = {extend_range<double>, extend_range<float>, find_alike,
                                            pair_up};

}  // namespace tv
