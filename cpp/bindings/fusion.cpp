#include "bindings/bindings.hpp"

namespace tv {

void register_fusion(py::module_) {}

}  // namespace tv
