#include <pybind11/stl.h>

#include <limits>

#include "bindings/members.hpp"
#include "fusion/instance_vote.hpp"

namespace tv {
namespace {

// The members give the result its shape and its order of axes.
struct BoundInstances {
  Members members;
  FusedInstances fused;
};

// How far a step along each of the core's axes moves in C order.
Shape c_order_steps(const Members& members) {
  const std::vector<Index>& shape = members.image_shape();
  std::vector<Index> steps(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis) {
    steps[axis - 1] = steps[axis] * shape[axis];
  }
  return members.reorder(steps);
}

BoundInstances fuse_instances(const BoundEnsemble& bound, const std::vector<double>& weights,
                              int threads) {
  require(bound.ensemble.kind == Kind::labels, "instances are read as label maps");
  require(weights.size() == bound.ensemble.members.size(), "one weight per member");
  check_weights(weights.data(), Index(weights.size()));
  require(*std::max_element(weights.begin(), weights.end()) > 0, "every weight is 0");
  require(!bound.ensemble.silence || std::count(weights.begin(), weights.end(), 0) == 0,
          "a weight is 0");
  const Shape steps = c_order_steps(bound.members);
  FusedInstances fused = [&] {
    WithoutGil released;
    return FusedInstances(bound.ensemble, weights, steps, checked(threads));
  }();
  return {bound.members, std::move(fused)};
}

void write_instances(const BoundInstances& bound, const py::array& out, int threads) {
  const Array view = bound.members.output_view(out);
  require(view.dtype != Dtype::boolean && !is_float(view.dtype), "wrong output dtype");
  const uint64_t highest = with_integer(
      view.dtype, [](auto type) { return uint64_t(std::numeric_limits<decltype(type)>::max()); });
  require(uint64_t(bound.fused.size()) <= highest, "the output dtype cannot hold every object");
  WithoutGil released;
  bound.fused.write(view, checked(threads));
}

Table<double> supports_of(const BoundInstances& bound) {
  const std::vector<double>& values = bound.fused.supports();
  return Table<double>(Index(values.size()), values.data());
}

}  // namespace

void register_instances(py::module_ module) {
  py::class_<BoundInstances>(module, "Instances")
      .def(py::init(&fuse_instances))
      .def("count", [](const BoundInstances& self) { return self.fused.size(); })
      .def("supports", supports_of)
      .def("write", write_instances);
}

}  // namespace tv
