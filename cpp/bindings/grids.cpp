#include <pybind11/stl.h>

#include <cmath>

#include "bindings/members.hpp"
#include "grids/resampling.hpp"

namespace tv {
namespace {

Volume volume_of(const py::array& array) {
  require(array.ndim() == 3 && array.size() > 0 && (array.flags() & py::array::c_style) &&
              uintptr_t(array.data()) % array.itemsize() == 0,
          "a volume must be contiguous, with 3 axes and some voxels");
  return {const_cast<void*>(array.data()), {array.shape(0), array.shape(1), array.shape(2)}};
}

void resample_into(const py::array& source, const py::array& target, const Mapping& mapping,
                   bool linear, int threads) {
  const Dtype dtype = dtype_of(source.dtype());
  require(source.dtype().equal(target.dtype()) && target.writeable(),
          "the target must be writable, and of the source's dtype");
  require(!linear || dtype == Dtype::u8 || dtype == Dtype::u16 || dtype >= Dtype::f32,
          "this dtype is not interpolated linearly");
  for (const auto& row : mapping) {
    for (double entry : row) require(std::abs(entry) <= 1e30, "the mapping is out of range");
  }
  const Volume from = volume_of(source), to = volume_of(target);
  WithoutGil released;
  (linear ? resample_linear : resample_labels)(from, to, dtype, mapping, checked(threads));
}

}  // namespace

void register_grids(py::module_ module) { module.def("resample", resample_into); }

}  // namespace tv
