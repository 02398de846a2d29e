#include "bindings/bindings.hpp"
#include "simd/dispatch.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace tv;
  module.def("has_openmp", has_openmp);
  module.def("openmp_thread_limit", openmp_thread_limit);
  module.def("best_isa", [] { return static_cast<int>(best_isa()); });
  module.def("active_isa", [] { return static_cast<int>(active_isa()); });
  module.def("set_active_isa", [](unsigned char isa) { set_active_isa(static_cast<Isa>(isa)); });
  module.def("rehearse", [](const py::function& call) {
    const Rehearsal totals = rehearse([&] { call(); });
    return py::make_tuple(totals.work, totals.longest, totals.loops, totals.starts);
  });
  register_correction(module.def_submodule("correction"));
  register_fusion(module.def_submodule("fusion"));
  register_consensus(module.def_submodule("consensus"));
  register_grids(module.def_submodule("grids"));
  register_instances(module.def_submodule("instances"));
  register_patterns(module.def_submodule("patterns"));
  register_pictures(module.def_submodule("pictures"));
  register_quality(module.def_submodule("quality"));
  register_shapes(module.def_submodule("shapes"));
  register_texture(module.def_submodule("texture"));
}
