#include <pybind11/stl.h>

#include <algorithm>

#include "bindings/members.hpp"
#include "shapes/label_counts.hpp"
#include "shapes/outlines.hpp"
#include "shapes/pieces.hpp"
#include "shapes/thinning.hpp"

namespace tv {
namespace {

void check_volume(const py::array& array) {
  if (array.ndim() != 3 || !(array.flags() & py::array::c_style) ||
      uintptr_t(array.data()) % array.itemsize() != 0 ||
      *std::max_element(array.shape(), array.shape() + 3) > INT32_MAX) {
    throw std::invalid_argument("the mask must be contiguous, with 3 axes shorter than 2**31");
  }
}

Mask mask_of(const py::array& array) {
  check_volume(array);
  Mask mask{array.data(), dtype_of(array.dtype()), {}};
  for (int axis = 0; axis < 3; ++axis) mask.shape[axis] = int32_t(array.shape(axis));
  return mask;
}

template <class T>
py::array_t<T> as_array(const std::vector<T>& values) {
  return py::array_t<T>(Index(values.size()), values.data());
}

std::unique_ptr<Outlines> trace(const py::array& array, Spacing spacing) {
  const Mask mask = mask_of(array);
  if (!std::all_of(spacing.begin(), spacing.end(), [](double step) { return step > 0; })) {
    throw std::invalid_argument("spacing must be above 0");
  }
  WithoutGil released;
  return std::make_unique<Outlines>(mask, spacing);
}

std::map<uint64_t, std::pair<Point, Point>> bounds(const Outlines& outlines) {
  std::map<uint64_t, std::pair<Point, Point>> corners;
  for (const auto& [label, box] : outlines.bounds()) corners[label] = {box.low, box.high};
  return corners;
}

ByLabel farthest_from(const Outlines& own, const Outlines& other, std::optional<double> floor) {
  if (own.mask().shape != other.mask().shape || own.mask().dtype != other.mask().dtype) {
    throw std::invalid_argument("the masks differ in shape or dtype");
  }
  WithoutGil released;
  return own.farthest_from(other, floor);
}

py::array_t<double> edge_distances(const Outlines& own, const Outlines& other, uint64_t label) {
  const std::vector<double> distances = [&] {
    WithoutGil released;
    return own.edge_distances(other, label);
  }();
  return as_array(distances);
}

Pieces find_pieces(const py::array& array, std::optional<int> connectivity) {
  const Mask mask = mask_of(array);
  if (connectivity && *connectivity < 1) throw std::invalid_argument("connectivity is from 1 up");
  WithoutGil released;
  return Pieces(mask, connectivity);
}

// Three rows: our piece, theirs, and the pixels that they share.
py::array_t<Index> overlaps(const Pieces& own, const Pieces& other) {
  if (own.shape() != other.shape()) throw std::invalid_argument("the masks differ in shape");
  const Pieces::Overlaps shared = [&] {
    WithoutGil released;
    return own.overlaps(other);
  }();
  py::array_t<Index> table({Index{3}, Index(shared.size())});
  auto cells = table.mutable_unchecked<2>();
  Index column = 0;
  for (const auto& [pair, pixels] : shared) {
    cells(0, column) = pair.first, cells(1, column) = pair.second, cells(2, column) = pixels;
    ++column;
  }
  return table;
}

py::array_t<Index> slice_of(const Pieces& pieces, int axis, Index place) {
  Point shape = pieces.shape();
  require(axis >= 0 && axis < 3 && place >= 0 && place < shape[axis], "no such slice");
  shape[axis] = 1;
  py::array_t<Index> slice({shape[0], shape[1], shape[2]});
  Index* pixels = slice.mutable_data();
  {
    WithoutGil released;
    pieces.paint_slice(axis, place, pixels);
  }
  return slice;
}

// By the bits of each label: its pixels in the mask, in the truth, and in both.
std::map<uint64_t, std::array<Index, 3>> label_counts(const py::array& found,
                                                      const py::array& truth) {
  const Mask ours = mask_of(found), theirs = mask_of(truth);
  require(ours.shape == theirs.shape && ours.dtype == theirs.dtype,
          "the masks differ in shape or dtype");
  const Index pixels = found.size();
  WithoutGil released;
  std::map<uint64_t, std::array<Index, 3>> rows;
  for (const auto& [label, count] : count_labels(ours.data, theirs.data, ours.dtype, pixels)) {
    rows[label] = {count.found, count.truth, count.both};
  }
  return rows;
}

void thin_in_place(py::array_t<uint8_t, py::array::c_style> voxels) {
  check_volume(voxels);
  uint8_t* data = voxels.mutable_data();
  const std::array<Index, 3> shape{voxels.shape(0), voxels.shape(1), voxels.shape(2)};
  WithoutGil released;
  thin(data, shape);
}

}  // namespace

void register_shapes(py::module_ module) {
  py::class_<Outlines>(module, "Outlines")
      .def(py::init(&trace), py::keep_alive<1, 2>())
      .def("bounds", bounds)
      .def("farthest_from", farthest_from)
      .def("edge_distances", edge_distances);
  py::class_<Pieces>(module, "Pieces")
      .def(py::init(&find_pieces))
      .def("values", [](const Pieces& self) { return as_array(self.values()); })
      .def("sizes", [](const Pieces& self) { return as_array(self.sizes()); })
      .def("overlaps", overlaps)
      .def("slice", slice_of);
  module.def("count_labels", label_counts);
  module.def("thin", thin_in_place, py::arg("voxels").noconvert());
}

}  // namespace tv
