#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <stdexcept>
#include <thread>

#include "base/parallel.hpp"

namespace tv {

namespace py = pybind11;

// The Python layer explains mistakes. These checks only keep the core's memory safe.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// Releases the GIL for its lifetime, and turns Ctrl-C into KeyboardInterrupt at checkpoints.
class WithoutGil {
 public:
  WithoutGil() { state_ = PyEval_SaveThread(); }
  ~WithoutGil() { take_gil(); }

 private:
  // An exiting Python ends a daemon thread here by unwinding its stack, which would abort the
  // process. The thread waits instead, as it does by itself from Python 3.14 on.
  static void take_gil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      while (true) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  static void raise_pending_signal() {
    take_gil();
    struct Release {
      ~Release() { PyEval_SaveThread(); }
    } release;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  }

  static inline thread_local PyThreadState* state_ = nullptr;
  InterruptScope interrupts_{raise_pending_signal};
};

void register_consensus(py::module_ module);
void register_correction(py::module_ module);
void register_fusion(py::module_ module);
void register_grids(py::module_ module);
void register_instances(py::module_ module);
void register_patterns(py::module_ module);
void register_pictures(py::module_ module);
void register_quality(py::module_ module);
void register_shapes(py::module_ module);
void register_texture(py::module_ module);

}  // namespace tv
