#include "simd/vote_kernels.hpp"

#include "simd/vectors.hpp"

// Visits each member k, whose values for the lanes from p on are at `at`.
#define TV_EACH_MEMBER(k, at, p, members) \
  for (int k = 0, at = p, count_ = members; k < count_; ++k, at += lanes)

namespace tv {
namespace {

using D = Doubles;
using F = Floats;
constexpr double huge = 1.7e308;

template <class S, class T>
TV_INLINE typename S::V greatest_of(const T* values, int p, int members) {
  auto top = S::load(values + p);
  TV_EACH_MEMBER(k, at, p, members) top = greatest(top, S::load(values + at));
  return top;
}

template <class S, class T>
TV_INLINE typename S::V least_of(const T* values, int p, int members) {
  auto bottom = S::load(values + p);
  TV_EACH_MEMBER(k, at, p, members) bottom = least(bottom, S::load(values + at));
  return bottom;
}

bool rough_best(const float* scores, const int32_t* labels, int members, float error,
                int32_t* label) {
  Ints::V doubt{};
  TV_EACH_VECTOR(p, F) {
    // Those who may be best have one label if its bits are the same under OR and AND.
    const F::V floor = greatest_of<F>(scores, p, members) - 2 * error;
    Ints::V in_any{}, in_all = Ints::all(-1);
    TV_EACH_MEMBER(k, at, p, members) {
      const auto may_be_best = F::load(scores + at) >= floor;
      const Ints::V own = Ints::load(labels + at);
      in_any |= may_be_best ? own : Ints::all(0);
      in_all &= may_be_best ? own : Ints::all(-1);
    }
    Ints::store(label + p, in_any);
    doubt |= in_any ^ in_all;
  }
  return !Ints::any(doubt);
}

// base ** exponent for 0 < base <= 1. Unlike the C library's, it vectorises, and gives the same
// bits on every system.
TV_INLINE D::V fractional_power(D::V base, double exponent) {
  using Bits = Simd<uint64_t>::V;
  constexpr double ln2 = 0.6931471805599453, rounder = 0x1.8p52;
  constexpr uint64_t root_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000;
  const Bits shifted = same_bits<Bits>(base) + (one - root_half);
  const D::V octave = same_bits<D::V>(shifted >> 52 | 0x4330000000000000) - (0x1p52 + 1023);
  const D::V mantissa = same_bits<D::V>((shifted & 0xfffffffffffff) + root_half);
  const D::V s = (mantissa - 1) / (mantissa + 1);
  D::V series{};
#pragma GCC unroll 16
  for (int odd = 19; odd > 0; odd -= 2) series = series * (s * s) + 1.0 / odd;
  const D::V log2 = greatest(D::all(-1000), exponent * (octave + s * series * (2 / ln2)));
  const D::V whole = log2 + rounder, rest = (log2 - (whole - rounder)) * ln2;
  D::V result = D::all(1);
#pragma GCC unroll 16
  for (int order = 13; order > 0; --order) result = 1 + result * (rest * (1.0 / order));
  return result * same_bits<D::V>((same_bits<Bits>(whole) + 1023) << 52);
}

template <class Real>
void power_shares(Rule rule, const Real* scores, double* shares) {
  const bool whole = rule.value <= 64 && rule.value == int(rule.value);
  TV_EACH_VECTOR(p, D) {
    // Scores are taken relative to the best one, so that no power overflows.
    const D::V top = greatest_of<D>(scores, p, rule.members), scale = 1 / top;
    TV_EACH_MEMBER(k, at, p, rule.members) {
      const D::V score = D::load(scores + at);
      D::V base = score < top ? greatest(D::all(1e-300), score * scale) : D::all(1);
      D::V share = D::all(rule.weights[k]);
      if (!whole) share *= fractional_power(base, rule.value);
      for (int left = whole ? int(rule.value) : 0; left; left >>= 1, base *= base) {
        if (left & 1) share *= base;
      }
      D::store(shares + at, share);
    }
  }
}

template <class Real>
void threshold_shares(Rule rule, const Real* scores, double* shares) {
  const D::V passing = D::all(rule.value - score_tolerance);
  TV_EACH_VECTOR(p, D) {
    // Where none passes, all vote.
    const D::V needed = greatest_of<D>(scores, p, rule.members) >= passing ? passing : D::all(-1);
    TV_EACH_MEMBER(k, at, p, rule.members) {
      D::store(shares + at, D::load(scores + at) >= needed ? D::all(rule.weights[k]) : D::V{});
    }
  }
}

void best_shares(Rule rule, const double* scores, const double* areas, const double* values,
                 double* shares, double* last_chosen) {
  const auto score_left = [=](int at) {
    return D::load(shares + at) == 0 ? D::load(scores + at) : D::all(-huge);
  };
  TV_EACH_VECTOR(p, D) {
    TV_EACH_MEMBER(k, at, p, rule.members) D::store(shares + at, D::V{});
    D::V top = greatest_of<D>(scores, p, rule.members);
    for (int round = 0; round < int(rule.value); ++round) {
      const D::V floor = top - score_tolerance;
      const auto tied_area = [=](int at) {
        return score_left(at) >= floor ? D::load(areas + at) : D::all(-1);
      };
      D::V area{}, value = D::all(-huge), chosen{};
      TV_EACH_MEMBER(k, at, p, rule.members) area = greatest(area, tied_area(at));
      TV_EACH_MEMBER(k, at, p, rule.members) {
        const D::V own = tied_area(at) == area ? D::load(values + at) : D::all(-huge);
        chosen = own > value ? D::all(k) : chosen;
        value = greatest(value, own);
      }
      D::store(last_chosen + p, chosen);
      top = D::all(-huge);
      TV_EACH_MEMBER(k, at, p, rule.members) {
        const D::V added = chosen == D::all(k) ? D::all(rule.weights[k]) : D::V{};
        D::store(shares + at, D::load(shares + at) + added);
        top = greatest(top, score_left(at));
      }
    }
  }
}

void shares(const Rule& rule, const double* scores, const double* areas, const double* values,
            double* result, double* last_chosen) {
  if (rule.kind == Rule::power) return power_shares(rule, scores, result);
  if (rule.kind == Rule::threshold) return threshold_shares(rule, scores, result);
  best_shares(rule, scores, areas, values ? values : areas, result, last_chosen);
}

// A member is surely among the best if few enough could be as good. That must settle all places.
bool rough_best_shares(Rule rule, const float* scores, float error, double* shares) {
  const float wanted = float(rule.value);
  F::V doubt{};
  TV_EACH_VECTOR(p, F) {
    F::V missing = F::all(wanted);
    TV_EACH_MEMBER(k, own, p, rule.members) {
      const F::V floor = F::load(scores + own) - 2 * error;
      Ints::V contenders{};
      TV_EACH_MEMBER(i, at, p, rule.members) {
        contenders = F::load(scores + at) >= floor ? contenders + 1 : contenders;
      }
      float votes[F::width];
      F::store(votes, F::from(contenders) <= wanted ? F::all(1) : F::V{});
      missing -= F::load(votes);
      for (int i = 0; i < F::width; i += D::width) {
        D::store(shares + own + i, D::load(votes + i) * rule.weights[k]);
      }
    }
    doubt += missing;
  }
  return !F::any(doubt);
}

bool rough_shares(const Rule& rule, const float* scores, float error, double* result,
                  double* lead_needed) {
  if (rule.kind == Rule::best) return rough_best_shares(rule, scores, error, result);
  if (rule.kind == Rule::power) {
    TV_EACH_VECTOR(p, D) {
      const D::V lowest = greatest(least_of<D>(scores, p, rule.members), D::all(1e-30));
      D::store(lead_needed + p, 8 * rule.value * error / lowest);
    }
    power_shares(rule, scores, result);
    return true;
  }
  F::V nearest = F::all(2 * error);
  const float passing = float(rule.value);
  TV_EACH_VECTOR(p, F) {
    TV_EACH_MEMBER(k, at, p, rule.members) {
      nearest = least(nearest, magnitude(F::load(scores + at) - passing));
    }
  }
  threshold_shares(rule, scores, result);
  return !F::any(nearest - 2 * error);
}

struct Mean {
  D::V share, label;

  template <class ShareOf, class ValueOf>
  TV_INLINE Mean(int members, Scale scale, ShareOf share_of, ValueOf value_of) {
    D::V sum{}, total{}, high{}, low = D::all(scale.one);
    for (int k = 0; k < members; ++k) {
      const auto weight = share_of(k);
      const D::V value = value_of(k);
      sum += weight * value;
      total += weight;
      low = weight > 0 ? least(low, value) : low;
      high = weight > 0 ? greatest(high, value) : high;
    }
    // Rounding must not carry the mean past the values that it is made of.
    share = least(greatest(low, sum / total), high);
    if (scale.one != 1) share /= scale.one;
    const D::V reached = high >= scale.least_foreground ? D::all(1) : D::V{};
    label = share >= scale.cutoff - tally_tolerance ? reached : D::V{};
  }
};

void mean(const double* shares, const double* values, int members, Scale scale, Tally& tally) {
  TV_EACH_VECTOR(p, D) {
    const Mean result(
        members, scale, [=](int k) { return D::load(shares + k * lanes + p); },
        [=](int k) { return D::load(values + k * lanes + p); });
    D::store(tally.share + p, result.share);
    D::store(tally.lead + p, magnitude(result.share - scale.cutoff));
    D::store(tally.label + p, result.label);
  }
}

// Candidates come from the highest label down, so a tie stays with the higher one.
struct Race {
  D::V best = D::all(-huge), second{}, total{}, leader{};

  TV_INLINE Race(const double* shares, int p, int members) {
    TV_EACH_MEMBER(k, at, p, members) total += D::load(shares + at);
  }

  TV_INLINE void enter(D::V label, D::V votes) {
    const auto wins = votes > best + tally_tolerance * total;
    second = greatest(second, wins ? best : votes);
    best = wins ? votes : best;
    leader = wins ? label : leader;
  }

  TV_INLINE void finish(Tally& tally, int p) const {
    D::store(tally.label + p, leader);
    D::store(tally.share + p, best / total);
    D::store(tally.lead + p, (best - second) / total);
  }
};

constexpr int most_tabled_labels = 256;

// Adds each vote to its label's row of a table, which needs no pass over the members per label.
// False if the labels are too few for that to pay, or lie too far apart.
bool plurality_by_table(const double* shares, const double* labels, int members, Tally& tally) {
  double lows[lanes], highs[lanes];
  D::V others{};
  TV_EACH_VECTOR(p, D) {
    const D::V low = least_of<D>(labels, p, members), high = greatest_of<D>(labels, p, members);
    D::store(lows + p, low), D::store(highs + p, high);
    TV_EACH_MEMBER(k, at, p, members) {
      const D::V own = D::load(labels + at);
      others += (own - low) * (high - own) > 0 ? D::all(1) : D::V{};
    }
  }
  double counts[D::width], between = 0, span = 0;
  D::store(counts, others);
  for (const double count : counts) between += count;
  for (int p = 0; p < lanes; ++p) span = greatest(span, highs[p] - lows[p] + 1);
  if (span < 8 || span > most_tabled_labels || between < lanes * (4 + span / 16)) return false;

  // A row stays -0 where nobody gives its label, and is +0 even after a vote without weight.
  double table[most_tabled_labels * lanes];
  TV_EACH(at, int(span) * lanes) table[at] = -0.0;
  for (int first = 0; first < members * lanes; first += lanes) {
    int32_t places[lanes];
    TV_EACH(p, lanes) places[p] = int32_t(labels[first + p] - lows[p]) * lanes + p;
    for (int p = 0; p < lanes; ++p) table[places[p]] += shares[first + p];
  }
  TV_EACH_VECTOR(p, D) {
    Race race(shares, p, members);
    for (int row = int(span) - 1; row >= 0; --row) {
      const D::V votes = D::load(table + row * lanes + p);
      const auto is_given = same_bits<Simd<int64_t>::V>(votes) >= 0;
      race.enter(D::load(lows + p) + double(row), is_given ? votes : D::all(-huge));
    }
    race.finish(tally, p);
  }
  return true;
}

void plurality(const double* shares, const double* labels, int members, Tally& tally) {
  if (members > lanes && plurality_by_table(shares, labels, members, tally)) return;
  TV_EACH_VECTOR(p, D) {
    Race race(shares, p, members);
    const D::V none = D::all(-huge);
    for (D::V label = greatest_of<D>(labels, p, members), next = none; D::any(label - none);
         label = next, next = none) {
      D::V votes{};
      TV_EACH_MEMBER(k, at, p, members) {
        const D::V own = D::load(labels + at);
        votes += own == label ? D::load(shares + at) : D::V{};
        next = greatest(next, own < label ? own : none);
      }
      race.enter(label, votes);
    }
    race.finish(tally, p);
  }
}

void class_means(const double* shares, const double* values, int members, int classes, double one,
                 double* means, Tally& tally) {
  TV_EACH_VECTOR(p, D) {
    Race race(shares, p, members);
    race.total *= one;
    for (int c = classes - 1; c >= 0; --c) {
      const auto share_of = [=](int k) { return D::load(shares + k * lanes + p); };
      const auto value_of = [=](int k) {
        return D::load(values + (Index(k) * classes + c) * lanes + p);
      };
      if (means) {
        D::store(means + c * lanes + p, Mean(members, {one, 1, one}, share_of, value_of).share);
        continue;
      }
      D::V votes{};
      for (int k = 0; k < members; ++k) votes += share_of(k) * value_of(k);
      race.enter(D::all(c), votes);
    }
    race.finish(tally, p);
  }
}

}  // namespace

const VoteKernels TV_ISA::vote_kernels = {rough_best, rough_shares, shares,
                                          mean,       plurality,    class_means};

}  // namespace tv
