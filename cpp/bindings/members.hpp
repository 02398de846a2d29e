// NumPy arrays to the core's views.
#pragma once

#include <pybind11/numpy.h>

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <vector>

#include "bindings/bindings.hpp"
#include "fusion/ensemble.hpp"

namespace tv {

// A C array. One that is laid out otherwise, or is not aligned, is copied.
template <class T>
using Table = py::array_t<T, int(py::array::c_style) | py::detail::npy_api::NPY_ARRAY_ALIGNED_>;

inline int checked(int threads) { return std::clamp(threads, 1, 1024); }

inline void check_weights(const double* weights, Index count) {
  const auto is_weight = [](double weight) { return weight >= 0 && weight <= 1e30; };
  require(std::all_of(weights, weights + count, is_weight), "a weight is out of range");
}

// The data of a table of `rows` x `columns` flags, or null if there is none.
inline const uint8_t* flags_of(const std::optional<Table<uint8_t>>& table, Index rows,
                               Index columns) {
  if (!table) return nullptr;
  require(table->ndim() == 2 && table->shape(0) == rows && table->shape(1) == columns,
          "wrong table shape");
  const uint8_t* flags = table->data();
  require(std::all_of(flags, flags + table->size(), [](uint8_t flag) { return flag <= 1; }),
          "a flag is neither 0 nor 1");
  return flags;
}

Dtype dtype_of(const py::dtype& dtype);

// The members of an ensemble, with their axes reordered so that x varies fastest in memory.
class Members {
 public:
  Members(std::vector<py::array> arrays, std::optional<int> class_axis, bool logits = false);

  // Says where members abstain: the arrays of a Silence.
  void silence(const py::array& groups, const Table<uint8_t>& speaks);

  // Only members, shape, classes, silence and logits are set.
  const Ensemble& ensemble() const { return ensemble_; }

  // One value per axis of the image, in the core's order.
  Shape reorder(const std::vector<Index>& per_axis) const;

  // A view of an array of the image's shape. With `layers`, it has that many along `layer_axis`.
  Array view(const py::array& array, std::optional<Index> layers = {}, int layer_axis = 0) const;

  // A view of a map of regions or groups.
  Array map_view(const py::array& map) const;

  // The same as view(), for an array that the core may write to.
  Array output_view(const py::array& array, std::optional<Index> layers = {},
                    int layer_axis = 0) const;

  // Whether output_view() accepts it.
  bool can_write(const py::array& array, std::optional<Index> layers, int layer_axis) const;

  // A new array in the members' memory order, with layers outermost.
  py::array empty(const py::dtype& dtype, std::optional<Index> layers, int layer_axis) const;

  const std::vector<Index>& image_shape() const { return image_shape_; }
  std::optional<int> class_axis() const { return class_axis_; }

 private:
  std::vector<py::array> arrays_;  // all that `ensemble_` points into
  std::optional<int> class_axis_;
  std::vector<Index> image_shape_;
  std::array<int, 3> axes_{};  // the image's axis for z, y and x; -1 for none
  Ensemble ensemble_{};
};

// Members with a meaning.
struct BoundEnsemble {
  Members members;
  Ensemble ensemble;
};

// A view of `out`, checked to fit the product.
Output make_output(const BoundEnsemble& bound, Product product, const py::array& out, double on);

}  // namespace tv
