#pragma once

#include "bindings/bindings.hpp"

namespace tv {

void register_shapes(py::module_ module);

}  // namespace tv
