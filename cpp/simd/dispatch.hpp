// Chooses among the builds of the kernels.
//
// Each simd/*_kernels.cpp is compiled once per instruction set, with TV_ISA naming it, and exports
// one constant table of function pointers. All else in it has internal linkage, and it uses no
// library template: the linker keeps one copy of a shared inline function, and if that is the
// AVX-512 copy, older CPUs crash.
#pragma once

namespace tv {

enum class Isa { baseline, avx2, avx512 };

Isa best_isa();
Isa active_isa();
void set_active_isa(Isa isa);

}  // namespace tv

// Inside namespace tv, declares the tables and `const Table& name()`, which gives the active one.
// The kernel file defines `const Table tv::TV_ISA::name`.
#if defined(TV_ISA)
#define TV_DECLARE_KERNELS(Table, name) \
  namespace TV_ISA {                    \
  extern const Table name;              \
  }
#elif defined(TV_X86_DISPATCH)
#define TV_DECLARE_KERNELS(Table, name)                                          \
  namespace baseline {                                                           \
  extern const Table name;                                                       \
  }                                                                              \
  namespace avx2 {                                                               \
  extern const Table name;                                                       \
  }                                                                              \
  namespace avx512 {                                                             \
  extern const Table name;                                                       \
  }                                                                              \
  inline const Table& name() {                                                   \
    const Table* const tables[] = {&baseline::name, &avx2::name, &avx512::name}; \
    return *tables[static_cast<int>(active_isa())];                              \
  }
#else
#define TV_DECLARE_KERNELS(Table, name) \
  namespace baseline {                  \
  extern const Table name;              \
  }                                     \
  inline const Table& name() { return baseline::name; }
#endif
