#pragma once

#include <pybind11/pybind11.h>

#include "base/parallel.hpp"

namespace tv {

namespace py = pybind11;

// Releases the GIL for its lifetime, and turns Ctrl-C into KeyboardInterrupt at checkpoints.
class WithoutGil {
  static void raise_pending_signal() {
    py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }

  py::gil_scoped_release release_;
  InterruptScope interrupts_{raise_pending_signal};
};

void register_fusion(py::module_ module);
void register_patterns(py::module_ module);
void register_texture(py::module_ module);

}  // namespace tv
