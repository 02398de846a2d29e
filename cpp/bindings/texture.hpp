// What the bindings of the pixels and of the patches of texture segmentation share.
#pragma once

#include <pybind11/numpy.h>

#include <vector>

#include "bindings/bindings.hpp"

namespace tv {

template <class T>
using Array = py::array_t<T, int(py::array::c_style) | py::detail::npy_api::NPY_ARRAY_ALIGNED_>;
using Sizes = std::vector<std::ptrdiff_t>;

template <class T>
bool all_within(const T* values, size_t count, T low, T high) {
  bool within = true;
  for (size_t i = 0; i < count; ++i) within &= (values[i] >= low) & (values[i] <= high);
  return within;
}

void register_patches(py::module_ module);

}  // namespace tv
