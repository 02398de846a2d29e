#include "bindings/members.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace tv {
namespace {

std::vector<Index> without(const py::ssize_t* values, py::ssize_t count, int skipped) {
  std::vector<Index> rest;
  for (int axis = 0; axis < count; ++axis) {
    if (axis != skipped) rest.push_back(values[axis]);
  }
  return rest;
}

}  // namespace

Dtype dtype_of(const py::dtype& dtype) {
  const char kind = dtype.kind();
  const auto size = dtype.itemsize();
  if (kind == 'b') return Dtype::boolean;
  for (int code = int(Dtype::u8); code <= int(Dtype::f64); ++code) {
    const Dtype candidate = Dtype(code);
    const char its_kind = is_float(candidate) ? 'f' : code % 2 ? 'u' : 'i';
    if (its_kind == kind && item_size(candidate) == size) return candidate;
  }
  throw std::invalid_argument("unsupported dtype");
}

Members::Members(std::vector<py::array> arrays, std::optional<int> class_axis, bool logits)
    : arrays_(std::move(arrays)), class_axis_(class_axis) {
  if (arrays_.empty() || arrays_.size() > max_members) {
    throw std::invalid_argument("too few or too many members");
  }
  const py::array& first = arrays_[0];
  const int skipped = class_axis.value_or(-1);
  std::optional<Index> classes;
  if (class_axis) {
    if (skipped < 0 || skipped >= first.ndim()) throw std::invalid_argument("no such class axis");
    classes = first.shape(skipped);
    if (*classes < 2 || *classes > max_classes) throw std::invalid_argument("bad class count");
    ensemble_.classes = int(*classes);
  }
  image_shape_ = without(first.shape(), first.ndim(), skipped);
  if (image_shape_.size() != 2 && image_shape_.size() != 3) {
    throw std::invalid_argument("members must be 2D or 3D");
  }
  if (*std::max_element(image_shape_.begin(), image_shape_.end()) > max_extent) {
    throw std::invalid_argument("an axis is too long");
  }

  // Most members decide. Axes of one pixel go outermost, whatever their stride.
  std::array<double, 3> spread{};
  for (const py::array& array : arrays_) {
    if (array.ndim() != first.ndim()) throw std::invalid_argument("shapes differ");
    for (int axis = 0, image_axis = 0; axis < array.ndim(); ++axis) {
      if (axis == skipped) continue;
      const double step = double(std::abs(array.strides(axis))) / double(array.itemsize());
      spread[image_axis++] += array.shape(axis) <= 1 ? 1e30 : step == 0 ? 64 : std::ilogb(step);
    }
  }
  axes_ = image_shape_.size() == 2 ? std::array{-1, 0, 1} : std::array{0, 1, 2};
  std::stable_sort(axes_.end() - image_shape_.size(), axes_.end(),
                   [&](int a, int b) { return spread[a] > spread[b]; });
  ensemble_.shape = reorder(image_shape_);
  if (axes_[0] < 0) ensemble_.shape[0] = 1;
  for (const py::array& array : arrays_) ensemble_.members.push_back(view(array, classes, skipped));
  ensemble_.logits = logits;
  for (const Array& member : ensemble_.members) {
    require(!logits || is_float(member.dtype), "logits must be floats");
  }
}

void Members::silence(const py::array& groups, const Table<uint8_t>& table) {
  const int n = ensemble_.size();
  const Index count = table.ndim() == 2 ? table.shape(0) : 0;
  const uint8_t* speaks = flags_of(table, count, n);
  require(count > 0 && std::count(speaks, speaks + n, 1) == n, "in group 0 all speak");
  const Array map = map_view(groups);
  arrays_.insert(arrays_.end(), {groups, table});
  ensemble_.silence = {{map, count}, speaks, n};
}

Shape Members::reorder(const std::vector<Index>& per_axis) const {
  if (per_axis.size() != image_shape_.size()) throw std::invalid_argument("wrong number of axes");
  return {axes_[0] < 0 ? 0 : per_axis[axes_[0]], per_axis[axes_[1]], per_axis[axes_[2]]};
}

Array Members::view(const py::array& array, std::optional<Index> layers, int layer_axis) const {
  const int skipped = layers ? layer_axis : -1;
  if ((layers && (skipped < 0 || skipped >= array.ndim() || array.shape(skipped) != *layers)) ||
      without(array.shape(), array.ndim(), skipped) != image_shape_) {
    throw std::invalid_argument("shapes differ");
  }
  const py::dtype dtype = array.dtype();
  Array result{static_cast<char*>(const_cast<void*>(array.data())), dtype_of(dtype),
               dtype.byteorder() == '>', reorder(without(array.strides(), array.ndim(), skipped)),
               layers ? array.strides(skipped) : 0};
  if (ensemble_.shape[2] <= 1) result.strides[2] = dtype.itemsize();
  return result;
}

Array Members::map_view(const py::array& map) const {
  const Array found = view(map);
  require((found.dtype == Dtype::u8 || found.dtype == Dtype::i32) && !found.byte_swapped,
          "a map must be uint8 or int32");
  return found;
}

bool Members::can_write(const py::array& array, std::optional<Index> layers, int layer_axis) const {
  return array.writeable() && (array.size() == 0 || view(array, layers, layer_axis).is_plain());
}

Array Members::output_view(const py::array& array, std::optional<Index> layers,
                           int layer_axis) const {
  if (!can_write(array, layers, layer_axis)) throw std::invalid_argument("cannot write there");
  return view(array, layers, layer_axis);
}

py::array Members::empty(const py::dtype& dtype, std::optional<Index> layers,
                         int layer_axis) const {
  std::vector<Index> shape = image_shape_, strides(shape.size());
  if (layer_axis < 0 || layer_axis > int(shape.size())) throw std::invalid_argument("no such axis");
  Index step = dtype.itemsize();
  double bytes = double(step) * double(std::max<Index>(layers.value_or(1), 1));
  for (const Index extent : shape) bytes *= double(std::max<Index>(extent, 1));
  if (bytes >= double(PTRDIFF_MAX)) throw std::bad_alloc();
  for (int axis = 2; axis >= 0 && axes_[axis] >= 0; --axis) {
    strides[axes_[axis]] = step;
    step *= std::max<Index>(shape[axes_[axis]], 1);
  }
  if (layers) {
    shape.insert(shape.begin() + layer_axis, *layers);
    strides.insert(strides.begin() + layer_axis, step);
  }
  return py::array(dtype, shape, strides);
}

Output make_output(const BoundEnsemble& bound, Product product, const py::array& out, double on) {
  const Ensemble& ensemble = bound.ensemble;
  const Dtype dtype = dtype_of(out.dtype());
  std::optional<Index> layers;
  int layer_axis = 0;
  bool fits = dtype == Dtype::f32;
  if (product == Product::mask) {
    fits = !is_float(dtype) && (ensemble.kind != Kind::labels || dtype == ensemble.dtype);
  } else if (product == Product::probability) {
    fits |= dtype == Dtype::f64 && ensemble.is_soft();
    if (ensemble.kind == Kind::classes) {
      layers = ensemble.classes, layer_axis = *bound.members.class_axis();
    }
  } else if (product == Product::tied) {
    fits = dtype == Dtype::boolean;
  } else if (product == Product::winner) {
    fits = dtype == Dtype::i16;
  } else if (product != Product::disagreement) {
    layers = ensemble.size();
    if (product == Product::kept) fits = dtype == Dtype::boolean;
  }
  require(fits && on >= 1 && on <= 65535, "wrong output dtype");
  const bool scaled = product == Product::mask && ensemble.kind == Kind::binary;
  return {product, bound.members.output_view(out, layers, layer_axis), scaled ? on : 1};
}

}  // namespace tv
