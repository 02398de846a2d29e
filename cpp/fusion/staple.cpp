#include "fusion/staple.hpp"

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

}  // namespace tv::staple
