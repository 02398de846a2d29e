// STAPLE's expectation-maximisation, on a histogram of vote patterns.
#pragma once

#include <cmath>
#include <numeric>

#include "base/parallel.hpp"
#include "fusion/pattern_table.hpp"

namespace tv {

constexpr double posterior_tolerance = 1e-9;

// Each member's chance of saying a label, given the true one. Row `member * labels + said` lists
// the true labels in rising order, and may leave out those whose chance is 0.
struct Confusions {
  std::vector<double> prior;
  std::vector<int64_t> starts;
  std::vector<int32_t> truths;
  std::vector<double> rates;

  int labels() const { return int(prior.size()); }
};

struct Stopping {
  double tolerance;
  int max_iterations;
  // Past this many table look-ups it stops too. Only members that are noise get there.
  double max_work;

  static constexpr int least_iterations = 10;

  bool allows(int iterations, double work) const {
    return iterations < max_iterations && (iterations < least_iterations || work < max_work);
  }
};

struct StapleFit {
  Confusions model;
  int iterations = 0;
  bool converged = false;
};

// Weights are powers of the members' likelihoods.
using Weights = std::vector<double>;

// Which members abstain in each pattern, as [pattern][member]. In each, some member speaks.
struct Silent {
  const uint8_t* flags;  // null if none ever does
  Index members;

  const uint8_t* in(Index pattern) const { return flags ? flags + pattern * members : nullptr; }
};

// Patterns of bits. All rows of the model are full.
StapleFit fit_binary_staple(PatternView patterns, Silent silent, const Weights& weights,
                            Stopping stopping, int threads);
void binary_posteriors(PatternView patterns, Silent silent, const Weights& weights,
                       const Confusions& model, double* foreground);

// Patterns of label numbers below `labels`, whose type is `code`.
StapleFit fit_label_staple(PatternView patterns, Silent silent, Dtype code, int labels,
                           const Weights& weights, Stopping stopping, int threads);
// Each pattern's label, its posterior and whether that is tied; and, unless it is null,
// `all[labels][patterns]`.
void label_posteriors(PatternView patterns, Silent silent, Dtype code, const Weights& weights,
                      const Confusions& model, int32_t* best, double* share, uint8_t* tied,
                      double* all);

// What the two kinds share.
namespace staple {

// A label that is possible keeps at least exp(least_log_odds) of the likeliest one's posterior.
// An underflow to 0 would rule it out for ever, even by a member whose weight is next to nothing.
constexpr double least_log_odds = -500;

// Of a label against the likeliest one.
inline double odds_of(double log_odds) {
  if (log_odds > least_log_odds) return log_odds == 0 ? 1 : std::exp(log_odds);
  return log_odds > -INFINITY ? std::exp(least_log_odds) : 0;
}

// Sums add(begin, end, sums) over parts of the patterns. The parts and their order do not depend on
// the threads, so neither does the rounding.
template <class Add>
std::vector<double> sum_parts(Index patterns, Index work_each, Index sums, int threads, Add add) {
  const Index parts = std::clamp<Index>(patterns * work_each / (8 * sums + (1 << 14)), 1, 16);
  std::vector<std::vector<double>> totals(parts);
  parallel_for(parts, int(std::min<Index>(threads, parts)), [&](Index part, int) {
    totals[part].assign(sums, 0.0);
    const Index end = patterns * (part + 1) / parts, step = (1 << 20) / work_each + 1;
    for (Index begin = patterns * part / parts; begin < end; begin += step) {
      checkpoint();
      add(begin, std::min(begin + step, end), totals[part].data());
    }
  });
  for (Index part = 1; part < parts; ++part) {
    for (Index at = 0; at < sums; ++at) totals[0][at] += totals[part][at];
  }
  return std::move(totals[0]);
}

// Turns expected pixel counts, laid out as the rates are, into the new rates. Returns the largest
// change.
double maximise(const std::vector<double>& expected, Confusions& model);

// Iterates from the counts of a first estimate; expect(model, work) gives the next ones. The prior
// comes as each label's weighted votes.
template <class Expect>
StapleFit iterate(Confusions model, const std::vector<double>& first, Stopping stopping,
                  Expect expect) {
  const double votes = std::accumulate(model.prior.begin(), model.prior.end(), 0.0);
  for (double& share : model.prior) share = votes > 0 ? share / votes : 0;
  model.rates.assign(first.size(), 0.0);
  maximise(first, model);
  StapleFit fit{std::move(model)};
  for (double work = 0; !fit.converged && stopping.allows(fit.iterations, work); ++fit.iterations) {
    fit.converged = maximise(expect(fit.model, work), fit.model) <= stopping.tolerance;
  }
  return fit;
}

}  // namespace staple
}  // namespace tv
