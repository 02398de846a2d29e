#include "bindings/bindings.hpp"

namespace tv {

void register_texture(py::module_) {}

}  // namespace tv
