#include "simd/vote_kernels.hpp"

#include "simd/lanes.hpp"

// The body sees every member's values at [at], lane by lane.
#define TV_EACH_VALUE(k, p, at, members) \
  for (int k = 0; k < (members); ++k)    \
  TV_EACH(p, lanes) if (const Index at = Index(k) * lanes + p; true)

namespace tv {
namespace {

constexpr double huge = 1.7e308;

bool rough_best(const float* __restrict scores, const int32_t* __restrict labels, int members,
                float error, int32_t* __restrict label) {
  float top[lanes];
  int32_t leader[lanes] = {}, rival[lanes] = {};
  TV_EACH(p, lanes) top[p] = -1;
  TV_EACH_VALUE(k, p, at, members) {
    const int32_t own = labels[at];
    leader[p] = scores[at] > top[p] ? own : leader[p];
    top[p] = greatest(top[p], scores[at]);
  }
  TV_EACH(p, lanes) top[p] -= 2 * error, label[p] = leader[p];
  TV_EACH_VALUE(k, p, at, members) {
    const int32_t differs = labels[at] ^ leader[p];
    rival[p] |= scores[at] >= top[p] ? differs : 0;
  }
  return !any_set<lanes>(rival);
}

// base ** exponent for 0 < base <= 1. Unlike the C library's, it vectorises, and gives the same
// bits on every system.
TV_INLINE double fractional_power(double base, double exponent) {
  constexpr double ln2 = 0.6931471805599453, rounder = 0x1.8p52;
  constexpr uint64_t root_half = 0x3fe6a09e667f3bcd, one = 0x3ff0000000000000;
  const uint64_t shifted = same_bits<uint64_t>(base) + (one - root_half);
  const double octave = same_bits<double>(shifted >> 52 | 0x4330000000000000) - (0x1p52 + 1023);
  const double mantissa = same_bits<double>((shifted & 0xfffffffffffff) + root_half);
  const double s = (mantissa - 1) / (mantissa + 1);
  double series = 0;
#pragma GCC unroll 16
  for (int odd = 19; odd > 0; odd -= 2) series = series * (s * s) + 1.0 / odd;
  const double log2 = greatest(-1000.0, exponent * (octave + s * series * (2 / ln2)));
  const double whole = log2 + rounder, rest = (log2 - (whole - rounder)) * ln2;
  double result = 1;
#pragma GCC unroll 16
  for (int order = 13; order > 0; --order) result = 1 + result * (rest * (1.0 / order));
  return result * same_bits<double>((same_bits<uint64_t>(whole) + 1023) << 52);
}

template <class Real>
void power_shares(const Rule& rule, const Real* __restrict scores, double* __restrict shares) {
  const double exponent = rule.value;
  const bool whole = exponent <= 64 && exponent == int(exponent);
  // Scores are taken relative to the best one, so that no power overflows.
  double scale[lanes] = {};
  TV_EACH_VALUE(k, p, at, rule.members) scale[p] = greatest(scale[p], double(scores[at]));
  TV_EACH(p, lanes) scale[p] = 1 / scale[p];
  for (int k = 0; k < rule.members; ++k, scores += lanes, shares += lanes) {
    const double weight = rule.weights[k];
    double base[lanes], share[lanes];
    TV_EACH(p, lanes) {
      base[p] = least(greatest(1e-300, scores[p] * scale[p]), 1.0);
      share[p] = weight;
    }
    if (!whole) TV_EACH(p, lanes) share[p] *= fractional_power(base[p], exponent);
    for (int left = whole ? int(exponent) : 0; left; left >>= 1) {
      if (left & 1) TV_EACH(p, lanes) share[p] *= base[p];
      TV_EACH(p, lanes) base[p] *= base[p];
    }
    TV_EACH(p, lanes) shares[p] = share[p];
  }
}

template <class Real>
void threshold_shares(const Rule& rule, const Real* __restrict scores, double* __restrict shares) {
  Real needed[lanes] = {};
  const Real passing = Real(rule.value - score_tolerance);
  TV_EACH_VALUE(k, p, at, rule.members) needed[p] = greatest(needed[p], scores[at]);
  // Where none passes, all vote.
  TV_EACH(p, lanes) needed[p] = needed[p] >= passing ? passing : Real(-1);
  const double* __restrict weights = rule.weights;
  TV_EACH_VALUE(k, p, at, rule.members) {
    const double weight = weights[k];
    shares[at] = scores[at] >= needed[p] ? weight : 0.0;
  }
}

void best_shares(const Rule& rule, const double* __restrict scores, const double* __restrict areas,
                 const double* __restrict values, double* __restrict shares) {
  const int members = rule.members;
  const double* __restrict weights = rule.weights;
  TV_EACH_VALUE(k, p, at, members) shares[at] = 0;
  for (int round = 0; round < int(rule.value); ++round) {
    double top[lanes], area[lanes], value[lanes] = {}, chosen[lanes] = {};
    TV_EACH(p, lanes) top[p] = -huge, area[p] = -1;
    TV_EACH_VALUE(k, p, at, members) {
      const double score = scores[at];
      top[p] = greatest(top[p], shares[at] == 0 ? score : -huge);
    }
    TV_EACH(p, lanes) top[p] -= score_tolerance;
    TV_EACH_VALUE(k, p, at, members) {
      const double own_area = areas[at], own_value = values[at];
      const bool ahead = (own_area > area[p]) | ((own_area == area[p]) & (own_value > value[p]));
      const bool better = (shares[at] == 0) & (scores[at] >= top[p]) & ahead;
      area[p] = better ? own_area : area[p];
      value[p] = better ? own_value : value[p];
      chosen[p] = better ? double(k) : chosen[p];
    }
    TV_EACH_VALUE(k, p, at, members) {
      const double weight = weights[k];
      shares[at] += chosen[p] == double(k) ? weight : 0.0;
    }
  }
}

void shares(const Rule& rule, const double* scores, const double* areas, const double* values,
            double* result) {
  if (rule.kind == Rule::power) return power_shares(rule, scores, result);
  if (rule.kind == Rule::threshold) return threshold_shares(rule, scores, result);
  best_shares(rule, scores, areas, values ? values : areas, result);
}

bool rough_best_shares(const Rule& rule, const float* __restrict scores, float error,
                       double* __restrict shares) {
  const int32_t wanted = int32_t(rule.value);
  int32_t missing[lanes];
  TV_EACH(p, lanes) missing[p] = wanted;
  for (int k = 0; k < rule.members; ++k) {
    const double weight = rule.weights[k];
    float floor[lanes];
    int32_t contenders[lanes] = {};
    TV_EACH(p, lanes) floor[p] = scores[k * lanes + p] - 2 * error;
    TV_EACH_VALUE(i, p, at, rule.members) contenders[p] += scores[at] >= floor[p];
    TV_EACH(p, lanes) {
      shares[k * lanes + p] = contenders[p] <= wanted ? weight : 0.0;
      missing[p] -= contenders[p] <= wanted;
    }
  }
  return !any_set<lanes>(missing);
}

bool rough_shares(const Rule& rule, const float* __restrict scores, float error, double* result,
                  double* __restrict lead_needed) {
  TV_EACH(p, lanes) lead_needed[p] = -1;
  if (rule.kind == Rule::best) return rough_best_shares(rule, scores, error, result);
  if (rule.kind == Rule::power) {
    float lowest[lanes];
    TV_EACH(p, lanes) lowest[p] = scores[p];
    TV_EACH_VALUE(k, p, at, rule.members) lowest[p] = least(lowest[p], scores[at]);
    const double drift = 8 * rule.value * error;
    TV_EACH(p, lanes) lead_needed[p] = drift / greatest(lowest[p], 1e-30f);
    power_shares(rule, scores, result);
    return true;
  }
  const float below = float(rule.value) - 2 * error, above = float(rule.value) + 2 * error;
  int32_t near[lanes] = {};
  TV_EACH_VALUE(k, p, at, rule.members) near[p] |= (scores[at] >= below) & (scores[at] <= above);
  threshold_shares(rule, scores, result);
  return !any_set<lanes>(near);
}

void mean(const double* __restrict shares, const double* __restrict values, int members, double one,
          double cutoff, Tally& tally) {
  double sum[lanes] = {}, total[lanes] = {}, high[lanes] = {}, low[lanes];
  TV_EACH(p, lanes) low[p] = one;
  TV_EACH_VALUE(k, p, at, members) {
    const double share = shares[at], value = values[at];
    sum[p] += share * value;
    total[p] += share;
    low[p] = least(low[p], share > 0 ? value : one);
    high[p] = greatest(high[p], share > 0 ? value : 0.0);
  }
  TV_EACH(p, lanes) {
    // Rounding must not carry the mean past the values that it is made of.
    const double share = least(greatest(low[p], sum[p] / total[p]), high[p]) / one;
    tally.share[p] = share;
    tally.lead[p] = magnitude(share - cutoff);
    tally.label[p] = (share >= cutoff - tally_tolerance) & (high[p] / one >= cutoff);
  }
}

// Candidates come from the highest label down, so a tie stays with the higher one.
struct Race {
  double best[lanes], second[lanes] = {}, total[lanes] = {};
  int32_t leader[lanes] = {};

  TV_INLINE Race(const double* __restrict shares, int members) {
    TV_EACH(p, lanes) best[p] = -huge;
    TV_EACH_VALUE(k, p, at, members) total[p] += shares[at];
  }

  TV_INLINE void enter(int p, int32_t label, double votes) {
    const bool wins = votes > best[p] + tally_tolerance * total[p];
    second[p] = greatest(second[p], wins ? best[p] : votes);
    best[p] = wins ? votes : best[p];
    leader[p] = wins ? label : leader[p];
  }

  TV_INLINE void finish(Tally& tally) const {
    TV_EACH(p, lanes) {
      tally.label[p] = leader[p];
      tally.share[p] = best[p] / total[p];
      tally.lead[p] = (best[p] - second[p]) / total[p];
    }
  }
};

void plurality(const double* __restrict shares, const int32_t* __restrict labels, int members,
               Tally& tally) {
  Race race(shares, members);
  int32_t label[lanes], lowest[lanes], more[lanes];
  TV_EACH(p, lanes) label[p] = lowest[p] = labels[p], more[p] = 1;
  TV_EACH_VALUE(k, p, at, members) {
    label[p] = greatest(label[p], labels[at]);
    lowest[p] = least(lowest[p], labels[at]);
  }
  do {
    double votes[lanes] = {};
    int32_t next[lanes];
    TV_EACH(p, lanes) next[p] = lowest[p];
    TV_EACH_VALUE(k, p, at, members) {
      const int32_t own = labels[at];
      const double share = shares[at];
      votes[p] += own == label[p] ? share : 0.0;
      next[p] = greatest(next[p], own < label[p] ? own : lowest[p]);
    }
    TV_EACH(p, lanes) {
      race.enter(p, label[p], more[p] ? votes[p] : 0.0);
      more[p] = label[p] != lowest[p];
      label[p] = next[p];
    }
  } while (any_set<lanes>(more));
  race.finish(tally);
}

void class_means(const double* __restrict shares, const double* __restrict values, int members,
                 int classes, double one, double* __restrict means, Tally& tally) {
  Race race(shares, members);
  TV_EACH(p, lanes) race.total[p] *= one;
  for (int c = classes - 1; c >= 0; --c) {
    double votes[lanes] = {};
    TV_EACH_VALUE(k, p, at, members) {
      votes[p] += shares[at] * values[(Index(k) * classes + c) * lanes + p];
    }
    TV_EACH(p, lanes) race.enter(p, c, votes[p]);
    if (means) TV_EACH(p, lanes) means[c * lanes + p] = votes[p] / race.total[p];
  }
  race.finish(tally);
}

}  // namespace

const VoteKernels TV_ISA::vote_kernels = {rough_best, rough_shares, shares,
                                          mean,       plurality,    class_means};

}  // namespace tv
