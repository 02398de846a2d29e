#include "fusion/consensus_rules.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "simd/consensus_kernels.hpp"

namespace tv {
namespace {

constexpr int64_t fixed_one = 1 << 24;
constexpr double greatest_prior = 1 << 16;

// Probabilities state their own doubt, so they are corrected less than hard masks are: by a lower
// power of the score, and with a higher penalty.
double say_of(double relative_score, bool is_soft) {
  const double squared = relative_score * relative_score;
  return is_soft ? relative_score : squared * squared;
}

int64_t penalty_at_the_ends(bool is_soft) { return is_soft ? 4 * fixed_one : fixed_one / 4; }

int64_t rounded_above_zero(double value) { return std::max<int64_t>(std::llrint(value), 1); }

}  // namespace

int sum_of(const MemberWeights& weights) {
  return std::accumulate(weights.begin(), weights.end(), 0);
}

int full_support(const MemberWeights& weights) { return support_unit * sum_of(weights); }

int64_t fixed_jaccard(uint64_t both, uint64_t one_area, uint64_t other_area) {
  const uint64_t either = one_area + other_area - both;
  return both >= either ? fixed_one : int64_t(double(both) / double(either) * fixed_one);
}

int64_t level_penalty(int level, bool is_soft) {
  const int offset = level - even_level;
  return penalty_at_the_ends(is_soft) * offset * offset / (even_level * even_level);
}

MemberWeights weigh_members(const uint64_t* sums, const uint8_t* meet,
                            const std::vector<double>& priors, bool is_soft) {
  const int n = int(priors.size());
  const auto have_met = [&](int i, int j) { return !meet || meet[i * n + j]; };
  double top_prior = 0;
  for (int k = 0; k < n; ++k) top_prior = std::max(top_prior, priors[k] * have_met(k, k));
  if (top_prior == 0) return MemberWeights(n, 1);
  std::vector<int64_t> fixed_priors(n), scores(n), says(n);
  for (int k = 0; k < n; ++k) {
    if (have_met(k, k))
      fixed_priors[k] = rounded_above_zero(priors[k] / top_prior * greatest_prior);
  }

  const auto both = [&](int i, int j) { return sums[j * (j + 1) / 2 + i]; };
  for (int j = 0; j < n; ++j) {
    for (int i = 0; i <= j; ++i) {
      if (!have_met(i, j)) continue;
      const uint64_t lost = meet ? sums[n * (n + 1) / 2 + j * (j + 1) / 2 + i] : 0;
      const int64_t jaccard = fixed_jaccard(both(i, j), both(i, i), both(j, j) - lost);
      scores[j] += fixed_priors[i] * jaccard;
      if (i < j) scores[i] += fixed_priors[j] * jaccard;
    }
  }

  // A member is not marked down for those that it never meets.
  const int64_t everyone = std::accumulate(fixed_priors.begin(), fixed_priors.end(), int64_t{0});
  for (int k = 0; meet && k < n; ++k) {
    int64_t met = 0;
    for (int i = 0; i < n; ++i) met += fixed_priors[i] * have_met(i, k);
    if (met > 0) scores[k] = int64_t(double(scores[k]) * (double(everyone) / double(met)));
  }

  const double top_score = double(*std::max_element(scores.begin(), scores.end()));
  for (int k = 0; k < n; ++k) {
    says[k] = fixed_priors[k] * int64_t(say_of(double(scores[k]) / top_score, is_soft) * fixed_one);
  }
  const double all_say = double(std::accumulate(says.begin(), says.end(), int64_t{0}));
  MemberWeights weights(n);
  for (int k = 0; k < n; ++k) {
    if (have_met(k, k))
      weights[k] = uint16_t(rounded_above_zero(double(says[k]) / all_say * weight_sum));
  }
  return weights;
}

}  // namespace tv
