#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include <cmath>
#include <optional>

#include "bindings/texture.hpp"
#include "simd/texture_kernels.hpp"
#include "texture/codes.hpp"
#include "texture/cores.hpp"
#include "texture/divergence.hpp"
#include "texture/graphs.hpp"
#include "texture/lattice.hpp"
#include "texture/propagate.hpp"

namespace tv {
namespace {

using OptionalMask = std::optional<Array<bool>>;

constexpr int max_footprint_side = 63, max_objects = 255;

Sizes shape_of(const py::array& array) { return {array.shape(), array.shape() + array.ndim()}; }

// An array of images or of volumes.
template <class T>
Planes<T> planes_at(T* data, const py::array& array) {
  const auto axes = array.ndim();
  require((axes == 3 || axes == 4) && array.size() > 0, "expected non-empty images or volumes");
  return {data, array.shape(0), axes == 4 ? array.shape(1) : 1, array.shape(axes - 2),
          array.shape(axes - 1)};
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

Sizes pixel_shape(const py::array& planes) {
  return {planes.shape() + 1, planes.shape() + planes.ndim()};
}

// As bytes, because NumPy takes any but zero for true.
PixelMask as_mask(const Array<bool>& array) {
  const auto axes = array.ndim();
  require((axes == 2 || axes == 3) && array.size() > 0, "expected a 2D or 3D mask");
  return {reinterpret_cast<const uint8_t*>(array.data()), 1, axes == 3 ? array.shape(0) : 1,
          array.shape(axes - 2), array.shape(axes - 1)};
}

PixelMask mask_of(const OptionalMask& mask, const Sizes& shape) {
  require(!mask || shape_of(*mask) == shape, "the mask does not fit the image");
  return mask ? as_mask(*mask) : PixelMask{};
}

// An image gets `along_z` for the axis that it lacks.
template <class T>
PerAxis<T> per_axis(const std::vector<T>& values, const py::array& planes, T along_z) {
  require(ptrdiff_t(values.size()) == planes.ndim() - 1, "expected one value for each axis");
  return {values.size() == 3 ? values[0] : along_z, values.end()[-2], values.back()};
}

PerAxis<int> strides_of(const std::vector<int>& strides, const py::array& planes) {
  require(all_within(strides.data(), strides.size(), 1, max_footprint_side),
          "a stride is out of range");
  return per_axis(strides, planes, 1);
}

Sizes lattice_shape(ptrdiff_t count, const py::array& planes, const std::vector<int>& strides) {
  Sizes shape{count};
  for (const int stride : strides)
    shape.push_back(lattice_size(planes.shape(shape.size()), stride));
  return shape;
}

template <class T>
void bind_stretch(const Array<T>& values, double low, double high, int bins, Array<uint8_t> result,
                  int threads) {
  require(values.size() == result.size() && bins >= 1 && bins <= 256 && low <= high &&
              std::isfinite(low) && std::isfinite(high),
          "expected a byte for each value, a finite range and 1 to 256 bins");
  uint8_t* out = result.mutable_data();
  WithoutGil released;
  stretch(values.data(), values.size(), low, high, bins, threads, out);
}

void bind_fill_codes(Array<uint8_t> codes, const OptionalMask& mask,
                     const std::vector<std::array<int, 3>>& given, int threads) {
  const auto planes = output(codes);
  require(planes.count > 3 * ptrdiff_t(code_sections(planes.shape()).size()), "too few planes");
  std::vector<Lags> lags;
  for (const auto& own : given) {
    require(all_within(own.data(), own.size(), 1, code_reach), "a lag is out of range");
    lags.push_back({own[0], own[1], own[2]});
  }
  const auto all_lags = per_axis(lags, codes, {});
  const PixelMask inside = mask_of(mask, pixel_shape(codes));
  WithoutGil released;
  fill_texture_codes(planes, inside, all_lags, threads);
}

Array<uint32_t> bind_box_histograms(const Array<uint8_t>& images, const std::vector<int>& bins,
                                    const OptionalMask& mask, const Array<int64_t>& corners,
                                    int threads) {
  const auto planes = input(images);
  const Codes codes(planes, bins, mask_of(mask, pixel_shape(images)));
  const ptrdiff_t axes = images.ndim() - 1;
  require(corners.ndim() == 2 && corners.shape(1) == 2 * axes, "a box has two corners");
  std::vector<Corners> boxes(corners.shape(0), {{0, 0, 0}, {1, 1, 1}});
  const int64_t* corner = corners.data();
  for (Corners& box : boxes) {
    std::copy_n(corner, axes, box.start.end() - axes);
    std::copy_n(corner + axes, axes, box.stop.end() - axes);
    corner += 2 * axes;
  }
  Array<uint32_t> result(Sizes{corners.shape(0), codes.total_bins()});
  uint32_t* out = result.mutable_data();
  {
    WithoutGil released;
    box_histograms(codes, boxes, threads, out);
  }
  return result;
}

Array<float> bind_window_divergence(const Array<uint8_t>& images, const std::vector<int>& bins,
                                    const OptionalMask& mask, const Array<bool>& footprint,
                                    const Array<float>& models, const std::vector<int>& objects,
                                    const std::vector<int>& strides, int threads) {
  const auto planes = input(images);
  const Codes codes(planes, bins, mask_of(mask, pixel_shape(images)));
  const PixelMask window = as_mask(footprint);
  require(std::max({window.depth, window.height, window.width}) <= max_footprint_side,
          "the footprint is too big");
  const auto all_strides = strides_of(strides, images);
  const auto skips = [](int one, int next) { return next != one && next != one + 1; };
  require(!objects.empty() && all_within(objects.data(), objects.size(), 0, max_objects - 1) &&
              objects[0] == 0 &&
              std::adjacent_find(objects.begin(), objects.end(), skips) == objects.end() &&
              shape_of(models) == Sizes{ptrdiff_t(objects.size()), codes.total_bins()} &&
              all_within(models.data(), models.size(), 0.f, 1.f),
          "each model needs an object, in rising order, and a share for each bin");
  Array<float> result(lattice_shape(objects.back() + 1, images, strides));
  const auto out = output(result);
  {
    WithoutGil released;
    window_divergence(codes, window, models.data(), objects, all_strides, threads, out);
  }
  return result;
}

void bind_contrast(Array<float> distances, int threads) {
  require(distances.ndim() >= 2 && distances.shape(0) >= 2, "expected two or more objects");
  float* values = distances.mutable_data();
  WithoutGil released;
  contrast(values, distances.shape(0), distances.size() / distances.shape(0), threads);
}

void bind_blend_in(const Array<float>& values, const std::vector<std::array<double, 2>>& given,
                   float weight, Array<float> result, int threads) {
  const auto coarse = input(values);
  const auto fine = output(result);
  require(coarse.count == fine.count, "expected equally many planes");
  std::vector<Sampling> sampling;
  for (const auto& own : given) {
    require(all_within(own.data(), own.size(), -1e9, 1e9), "the sampling is out of range");
    sampling.push_back({own[0], own[1]});
  }
  const auto all_axes = per_axis(sampling, result, {});
  WithoutGil released;
  blend_in(coarse, all_axes, weight, threads, fine);
}

void bind_fill_from_lattice(const Array<float>& values, const std::vector<int>& strides,
                            uint16_t levels, Array<uint16_t> result, int threads) {
  const auto lattice = input(values);
  const auto out = output(result);
  const auto all_strides = strides_of(strides, result);
  require(shape_of(values) == lattice_shape(out.count, result, strides),
          "the lattice does not span the image");
  WithoutGil released;
  fill_from_lattice(lattice, all_strides, levels, threads, out);
}

std::optional<Array<uint8_t>> bind_label_from_cores(const Array<uint16_t>& affinity,
                                                    const Array<uint8_t>& seeds,
                                                    const OptionalMask& mask, uint16_t level,
                                                    int threads) {
  const auto planes = input(affinity);
  require(planes.count <= max_objects && pixel_shape(affinity) == shape_of(seeds) &&
              uint64_t(seeds.size()) <= UINT32_MAX && level > 0 && level < barred<uint16_t>,
          "the affinities do not fit the graph");
  const PixelMask inside = mask_of(mask, shape_of(seeds));
  Array<uint8_t> labels(shape_of(seeds));
  uint8_t* out = labels.mutable_data();
  bool found;
  {
    WithoutGil released;
    found = label_from_cores(planes, seeds.data(), inside, level, threads, out);
  }
  return found ? std::optional(labels) : std::nullopt;
}

template <int Axes, class Strength>
void propagate_on_grid(const Sizes& shape, bool per_link, const Strength* affinity,
                       const uint8_t* seeds, const uint8_t* inside, Strength full,
                       Ownership<Strength> out) {
  if (per_link) {
    propagate(GridAffinities<Strength, Axes, true>(shape.data(), affinity), seeds, inside, full,
              out);
  } else {
    propagate(GridAffinities<Strength, Axes, false>(shape.data(), affinity), seeds, inside, full,
              out);
  }
}

template <class Strength>
py::tuple bind_propagate(const Array<Strength>& affinity, const Array<uint8_t>& seeds,
                         Strength full, const std::optional<Array<uint32_t>>& edges,
                         const OptionalMask& mask) {
  const Sizes shape = shape_of(seeds);
  const ptrdiff_t axes = seeds.ndim(), objects = affinity.ndim() > 1 ? affinity.shape(0) : 0;
  require(objects >= 1 && objects <= max_objects, "expected 1 to 255 objects");
  require(seeds.size() > 0 && uint64_t(seeds.size()) <= UINT32_MAX, "expected 1 to 2^32 - 1 nodes");
  require(full > 0, "the strength of a seed must be positive");
  const uint8_t* inside = mask_of(mask, shape).data;
  require(!inside || full < barred<Strength>, "a mask needs a strength to spare");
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
                seeds.data(), inside, full, out);
    } else {
      const auto on_grid = axes == 1   ? propagate_on_grid<1, Strength>
                           : axes == 2 ? propagate_on_grid<2, Strength>
                                       : propagate_on_grid<3, Strength>;
      on_grid(shape, per_link, affinity.data(), seeds.data(), inside, full, out);
    }
  }
  return py::make_tuple(labels, strength, owners);
}

template <class... Types, class Body>
void for_types(Body body) {
  (body(Types{}), ...);
}

}  // namespace

void register_texture(py::module_ module) {
  const auto array = [](const char* name) { return py::arg(name).noconvert(); };
  using namespace py::literals;
  register_patches(module);
  for_types<uint8_t, uint16_t, int16_t, int32_t, float, double>([&](auto value) {
    module.def("stretch", bind_stretch<decltype(value)>, array("values"), "low"_a, "high"_a,
               "bins"_a, array("out"), "threads"_a);
  });
  module.def("fill_codes", bind_fill_codes, array("codes"), array("mask"), "lags"_a, "threads"_a);
  module.def("box_histograms", bind_box_histograms, array("codes"), "bins"_a, array("mask"),
             array("boxes"), "threads"_a);
  module.def("window_divergence", bind_window_divergence, array("codes"), "bins"_a, array("mask"),
             array("footprint"), array("models"), "objects"_a, "strides"_a, "threads"_a);
  module.def("contrast", bind_contrast, array("distances"), "threads"_a);
  module.def("blend_in", bind_blend_in, array("coarse"), "sampling"_a, "weight"_a, array("fine"),
             "threads"_a);
  module.def("fill_from_lattice", bind_fill_from_lattice, array("lattice"), "strides"_a, "levels"_a,
             array("out"), "threads"_a);
  module.def("label_from_cores", bind_label_from_cores, array("affinity"), array("seeds"),
             array("mask"), "level"_a, "threads"_a);
  for_types<uint16_t, double>([&](auto strength) {
    module.def("propagate", bind_propagate<decltype(strength)>, array("affinity"), array("seeds"),
               "full"_a, array("edges"), array("mask") = py::none());
  });
}

}  // namespace tv
