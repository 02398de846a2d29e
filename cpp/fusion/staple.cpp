#include "fusion/staple.hpp"

#include <numeric>

namespace tv::staple {

double maximise(const std::vector<double>& expected, Confusions& model) {
  const Index labels = model.labels(), rows = Index(model.starts.size()) - 1;
  std::vector<double> totals(labels);
  double change = 0;
  for (Index first = 0; first < rows; first += labels) {
    const Index begin = model.starts[first], end = model.starts[first + labels];
    std::fill(totals.begin(), totals.end(), 0.0);
    for (Index at = begin; at < end; ++at) totals[model.truths[at]] += expected[at];
    for (Index at = begin; at < end; ++at) {
      const double total = totals[model.truths[at]], rate = total > 0 ? expected[at] / total : 0;
      change = std::max(change, std::abs(rate - model.rates[at]));
      model.rates[at] = rate;
    }
  }
  return change;
}

void set_prior(const std::vector<double>& expected, const Weights& weights, Confusions& model) {
  const Index labels = model.labels();
  for (Index row = 0; row + 1 < Index(model.starts.size()); ++row) {
    model.prior[row % labels] +=
        weights[row / labels] * std::accumulate(expected.begin() + model.starts[row],
                                                expected.begin() + model.starts[row + 1], 0.0);
  }
  const double total = std::accumulate(model.prior.begin(), model.prior.end(), 0.0);
  for (double& share : model.prior) share = total > 0 ? share / total : 0;
}

}  // namespace tv::staple
