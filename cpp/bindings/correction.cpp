#include "fusion/correction.hpp"

#include <pybind11/stl.h>

#include "bindings/members.hpp"

namespace tv {
namespace {

using WideRadii = std::array<int, wide_windows>;

// Places count through the image in C order, whatever the order of its memory.
CorrectionCase make_case(const BoundEnsemble& bound, const py::array& consensus, bool is_soft,
                         const WideRadii& radii, const std::vector<Index>& start,
                         const std::vector<Index>& stop, int threads) {
  const Ensemble& ensemble = bound.ensemble;
  const Array view = bound.members.view(consensus);
  require(!is_float(view.dtype) && (consensus.size() == 0 || view.is_plain()), "bad consensus");
  require(std::is_sorted(radii.begin(), radii.end()) && radii[0] >= 0 &&
              radii.back() >= near_radii[1] &&
              std::pow(2.0 * radii.back() + 1, consensus.ndim()) * full_vote * max_members < 0x1p31,
          "bad radii");
  const bool is_flat = consensus.ndim() == 2;
  std::vector<Index> steps(consensus.ndim(), 1);
  for (Index axis = consensus.ndim() - 1; axis > 0; --axis) {
    steps[axis - 1] = steps[axis] * consensus.shape(axis);
  }
  Box box{bound.members.reorder(start), bound.members.reorder(stop)};
  if (is_flat) box.shape[0] = 1;
  for (int axis = 0; axis < 3; ++axis) {
    require(0 <= box.start[axis] && box.start[axis] <= box.shape[axis] &&
                box.shape[axis] <= ensemble.shape[axis],
            "bad box");
    box.shape[axis] -= box.start[axis];
  }
  return {
      ensemble,        view, is_soft, radii, is_flat ? 9 : 27, box, bound.members.reorder(steps),
      checked(threads)};
}

// The places, the rivals and holders, and the values.
template <class Find>
py::tuple disputes_from(Find find) {
  std::vector<Dispute> found;
  {
    WithoutGil released;
    found = find();
  }
  const Index count = Index(found.size());
  Table<int64_t> places(count), pairs({Index(2), count});
  Table<float> values(count);
  int64_t *place = places.mutable_data(), *label = pairs.mutable_data();
  float* value = values.mutable_data();
  for (const Dispute& each : found) {
    label[count] = each.holder;
    *place++ = each.place, *label++ = each.rival, *value++ = each.value;
  }
  return py::make_tuple(places, pairs, values);
}

py::tuple find(const CorrectionCase& scene) {
  return disputes_from([&] { return find_disputes(scene); });
}

py::tuple weigh(const CorrectionCase& scene, std::vector<int64_t> labels, const Table<float>& rows,
                float floor) {
  require(std::is_sorted(labels.begin(), labels.end()), "labels must rise");
  require(rows.size() == Index(labels.size() + 1) * (2 + scene.features()), "bad weights");
  const LabelWeights weights{std::move(labels), rows.data()};
  return disputes_from([&] { return weigh_disputes(scene, weights, floor); });
}

Table<float> describe(const CorrectionCase& scene, const Table<int64_t>& places) {
  std::vector<Shape> pixels(places.size());
  for (size_t at = 0; at < pixels.size(); ++at) {
    for (int axis = 0; axis < 3; ++axis) {
      const Index step = scene.place_steps[axis], extent = scene.ensemble.shape[axis];
      const Index along = step && extent ? places.data()[at] / step % extent : 0;
      require(0 <= along - scene.box.start[axis] &&
                  along - scene.box.start[axis] < scene.box.shape[axis],
              "a place is outside the box");
      pixels[at][axis] = along;
    }
  }
  Table<float> features({Index(2), scene.features(), Index(pixels.size())});
  float* target = features.mutable_data();
  {
    WithoutGil released;
    describe_disputes(scene, pixels, target);
  }
  return features;
}

}  // namespace

void register_correction(py::module_ module) {
  module.attr("SHARED_FEATURES") = shared_features;
  module.attr("HARD_FEATURES") = hard_features;
  module.attr("SOFT_FEATURES") = soft_features;
  py::class_<CorrectionCase>(module, "View")
      .def(py::init(&make_case), py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("find", find)
      .def("weigh", weigh)
      .def("describe", describe);
}

}  // namespace tv
