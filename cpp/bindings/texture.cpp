#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <optional>

#include "bindings/bindings.hpp"
#include "texture/codes.hpp"
#include "texture/divergence.hpp"
#include "texture/graphs.hpp"
#include "texture/propagate.hpp"

namespace tv {
namespace {

template <class T>
using Array = py::array_t<T, int(py::array::c_style) | py::detail::npy_api::NPY_ARRAY_ALIGNED_>;
using Sizes = std::vector<ptrdiff_t>;

constexpr int max_footprint_side = 63, max_objects = 255;

Sizes shape_of(const py::array& array) { return {array.shape(), array.shape() + array.ndim()}; }

// An image counts as one plane.
template <class T>
Planes<T> planes_at(T* data, const py::array& array) {
  const auto axes = array.ndim();
  require((axes == 2 || axes == 3) && array.size() > 0, "expected non-empty images");
  return {data, axes == 3 ? array.shape(0) : 1, array.shape(axes - 2), array.shape(axes - 1)};
}

template <class T>
Planes<const T> input(const Array<T>& array) {
  return planes_at(array.data(), array);
}

template <class T>
Planes<T> output(Array<T>& array) {
  return planes_at(array.mutable_data(), array);
}

template <class T>
Array<T> zeros(const Sizes& shape) {
  return py::module_::import("numpy").attr("zeros")(shape, py::dtype::of<T>());
}

template <class T>
bool all_within(const T* values, size_t count, T low, T high) {
  bool within = true;
  for (size_t i = 0; i < count; ++i) within &= (values[i] >= low) & (values[i] <= high);
  return within;
}

void bind_fill_codes(Array<uint8_t> codes, int threads) {
  const auto planes = output(codes);
  require(planes.count >= 4, "expected at least four planes");
  WithoutGil released;
  fill_texture_codes(planes, threads);
}

Array<uint32_t> bind_box_histograms(const Array<uint8_t>& images, const std::vector<int>& bins,
                                    const Array<int64_t>& boxes, int threads) {
  const Codes codes(input(images), bins);
  require(boxes.ndim() == 2 && boxes.shape(1) == 4, "a box has four edges");
  Array<uint32_t> result(Sizes{boxes.shape(0), codes.total_bins()});
  uint32_t* out = result.mutable_data();
  {
    WithoutGil released;
    box_histograms(codes, boxes.data(), boxes.shape(0), threads, out);
  }
  return result;
}

Array<float> bind_window_divergence(const Array<uint8_t>& images, const std::vector<int>& bins,
                                    const Array<bool>& footprint, const Array<float>& models,
                                    const std::vector<int>& objects, int stride, int threads) {
  const Codes codes(input(images), bins);
  const auto window = input(footprint);
  require(std::max(window.height, window.width) <= max_footprint_side, "the footprint is too big");
  require(stride >= 1 && stride <= max_footprint_side, "the stride is out of range");
  require(!objects.empty() && all_within(objects.data(), objects.size(), 0, max_objects - 1) &&
              shape_of(models) == Sizes{ptrdiff_t(objects.size()), codes.total_bins()} &&
              all_within(models.data(), models.size(), 0.f, 1.f),
          "each model needs an object and a share for each bin");
  Array<float> result(Sizes{*std::max_element(objects.begin(), objects.end()) + 1,
                            lattice_size(codes.planes.height, stride),
                            lattice_size(codes.planes.width, stride)});
  const auto out = output(result);
  {
    WithoutGil released;
    window_divergence(codes, window, models.data(), objects, stride, threads, out);
  }
  return result;
}

void bind_fill_from_lattice(const Array<float>& values, int stride, Array<uint16_t> result,
                            int threads) {
  const auto lattice = input(values);
  const auto out = output(result);
  require(stride >= 1 && stride <= max_footprint_side && lattice.count == out.count &&
              lattice.height == lattice_size(out.height, stride) &&
              lattice.width == lattice_size(out.width, stride),
          "the lattice does not span the image");
  require(all_within(values.data(), values.size(), -1e9f, 1e9f), "the lattice is out of range");
  WithoutGil released;
  fill_from_lattice(lattice, stride, threads, out);
}

template <int Axes, class Strength>
void propagate_on_grid(const Sizes& shape, bool per_link, const Strength* affinity,
                       const uint8_t* seeds, Strength full, Ownership<Strength> out) {
  if (per_link) {
    propagate(GridAffinities<Strength, Axes, true>(shape.data(), affinity), seeds, full, out);
  } else {
    propagate(GridAffinities<Strength, Axes, false>(shape.data(), affinity), seeds, full, out);
  }
}

template <class Strength>
py::tuple bind_propagate(const Array<Strength>& affinity, const Array<uint8_t>& seeds,
                         Strength full, const std::optional<Array<uint32_t>>& edges) {
  const Sizes shape = shape_of(seeds);
  const ptrdiff_t axes = seeds.ndim(), objects = affinity.ndim() > 1 ? affinity.shape(0) : 0;
  require(objects >= 1 && objects <= max_objects, "expected 1 to 255 objects");
  require(seeds.size() > 0 && uint64_t(seeds.size()) <= UINT32_MAX, "expected 1 to 2^32 - 1 nodes");
  require(full > 0, "the strength of a seed must be positive");
  const bool per_link = affinity.ndim() == axes + 2;
  Sizes expected = per_link ? Sizes{objects, axes} : Sizes{objects};
  expected.insert(expected.end(), shape.begin(), shape.end());
  require(edges ? affinity.ndim() == 2 && shape_of(*edges) == Sizes{affinity.shape(1), 2}
                : axes >= 1 && axes <= 3 && shape_of(affinity) == expected,
          "the affinities do not fit the graph");

  Sizes owner_shape = shape;
  owner_shape.insert(owner_shape.begin(), divide_up(objects, 8));
  auto labels = zeros<uint8_t>(shape), owners = zeros<uint8_t>(owner_shape);
  auto strength = zeros<Strength>(shape);
  const Ownership<Strength> out{size_t(seeds.size()), uint32_t(objects), strength.mutable_data(),
                                owners.mutable_data(), labels.mutable_data()};
  {
    WithoutGil released;
    if (edges) {
      propagate(EdgeAffinities(out.nodes, edges->data(), edges->shape(0), affinity.data()),
                seeds.data(), full, out);
    } else {
      const auto on_grid = axes == 1   ? propagate_on_grid<1, Strength>
                           : axes == 2 ? propagate_on_grid<2, Strength>
                                       : propagate_on_grid<3, Strength>;
      on_grid(shape, per_link, affinity.data(), seeds.data(), full, out);
    }
  }
  return py::make_tuple(labels, strength, owners);
}

}  // namespace

void register_texture(py::module_ module) {
  const auto array = [](const char* name) { return py::arg(name).noconvert(); };
  using namespace py::literals;
  module.def("fill_codes", bind_fill_codes, array("codes"), "threads"_a);
  module.def("box_histograms", bind_box_histograms, array("codes"), "bins"_a, array("boxes"),
             "threads"_a);
  module.def("window_divergence", bind_window_divergence, array("codes"), "bins"_a,
             array("footprint"), array("models"), "objects"_a, "stride"_a, "threads"_a);
  module.def("fill_from_lattice", bind_fill_from_lattice, array("lattice"), "stride"_a,
             array("out"), "threads"_a);
  module.def("propagate", bind_propagate<uint16_t>, array("affinity"), array("seeds"), "full"_a,
             array("edges"));
  module.def("propagate", bind_propagate<double>, array("affinity"), array("seeds"), "full"_a,
             array("edges"));
}

}  // namespace tv
