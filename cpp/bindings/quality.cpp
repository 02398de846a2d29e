#include <pybind11/stl.h>

#include "bindings/members.hpp"
#include "fusion/probability_scores.hpp"
#include "fusion/uncertainty.hpp"

namespace tv {
namespace {

void check_members(const BoundEnsemble& bound, const std::vector<double>& weights) {
  require(weights.size() == bound.ensemble.members.size(), "one weight per member");
  check_weights(weights.data(), Index(weights.size()));
}

void uncertainty(const BoundEnsemble& bound, const std::vector<double>& weights,
                 Uncertainty measure, bool is_one_class, const py::array& out, int threads) {
  check_members(bound, weights);
  const Array view = bound.members.output_view(out);
  require(view.dtype == Dtype::f32, "wrong output dtype");
  WithoutGil released;
  map_uncertainty(bound.ensemble, weights, {measure, is_one_class}, view, checked(threads));
}

void label_shares(const BoundEnsemble& bound, const std::vector<double>& weights,
                  const Labels& labels, const py::array& out, int threads) {
  check_members(bound, weights);
  const Array view = bound.members.output_view(out, Index(labels.size()));
  require(!bound.ensemble.is_soft(), "probabilities have no labels");
  require(view.dtype == Dtype::f32, "wrong output dtype");
  WithoutGil released;
  map_label_shares(bound.ensemble, weights, labels, view, checked(threads));
}

py::tuple probability_scores(const BoundEnsemble& bound, int bins, int threads) {
  const Ensemble& pair = bound.ensemble;
  require(pair.size() == 2 && pair.kind == Kind::probabilities && pair.dtype == Dtype::f64,
          "two maps of probabilities are needed, read as float64");
  require(bins >= 0 && bins <= 1 << 16, "bins out of range");
  ProbabilityScores found;
  {
    WithoutGil released;
    found = score_probabilities(pair, bins, checked(threads));
  }
  return py::make_tuple(found.sums.least, found.sums.greatest, found.sums.squares, found.gaps);
}

}  // namespace

void register_quality(py::module_ module) {
  py::enum_<Uncertainty>(module, "Uncertainty")
      .value("entropy", Uncertainty::entropy)
      .value("mutual_information", Uncertainty::mutual_information)
      .value("variance", Uncertainty::variance);
  module.def("uncertainty", uncertainty);
  module.def("label_shares", label_shares);
  module.def("probability_scores", probability_scores);
}

}  // namespace tv
