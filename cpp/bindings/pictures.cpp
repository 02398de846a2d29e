#include <pybind11/numpy.h>

#include "bindings/bindings.hpp"
#include "pictures/rows.hpp"

namespace tv {
namespace {

using Bytes = py::array_t<uint8_t, py::array::c_style>;

void unfilter_in_place(Bytes rows, py::ssize_t pixel_bytes) {
  require(rows.ndim() == 2 && pixel_bytes > 0 && rows.shape(1) > pixel_bytes,
          "a row must hold a filter's number and a pixel");
  uint8_t* data = rows.mutable_data();
  const size_t height = rows.shape(0), width = rows.shape(1) - 1;
  WithoutGil released;
  require(unfilter(data, height, width, pixel_bytes), "a row has an unknown filter");
}

bool take_grey_into(Bytes colours, Bytes grey) {
  require(colours.size() == 3 * grey.size(), "there must be three channels for each pixel");
  const size_t pixels = grey.size();
  const uint8_t* source = colours.data();
  uint8_t* target = grey.mutable_data();
  WithoutGil released;
  return take_grey(source, pixels, target);
}

}  // namespace

void register_pictures(py::module_ module) {
  module.def("unfilter", unfilter_in_place, py::arg("rows").noconvert(), py::arg("pixel_bytes"));
  module.def("take_grey", take_grey_into, py::arg("colours").noconvert(),
             py::arg("grey").noconvert());
}

}  // namespace tv
