#include "simd/dispatch.hpp"

#include <atomic>
#include <cstdint>
#include <stdexcept>

#if defined(TV_X86_DISPATCH) && defined(_MSC_VER)
#include <intrin.h>
#elif defined(TV_X86_DISPATCH)
#include <cpuid.h>
#endif

namespace tv {
namespace {

#ifdef TV_X86_DISPATCH
struct Registers {
  uint32_t eax, ebx, ecx, edx;
};

Registers cpuid(int leaf) {
  Registers r{};
#ifdef _MSC_VER
  __cpuidex(reinterpret_cast<int*>(&r), leaf, 0);
#else
  __cpuid_count(leaf, 0, r.eax, r.ebx, r.ecx, r.edx);
#endif
  return r;
}

uint32_t state_saved_by_os() {
#if defined(_MSC_VER) && !defined(__clang__)
  return static_cast<uint32_t>(_xgetbv(0));
#else
  uint32_t low, high;
  __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
#endif
}

Isa detect() {
  const auto has = [](uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; };
  constexpr uint32_t popcnt_osxsave_avx = 1u << 23 | 1u << 27 | 1u << 28;
  constexpr uint32_t bmi_avx2_bmi2 = 1u << 3 | 1u << 5 | 1u << 8;
  constexpr uint32_t avx512_f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
  constexpr uint32_t ymm_state = 0x06, zmm_state = 0xe6;
  if (cpuid(0).eax < 7 || !has(cpuid(1).ecx, popcnt_osxsave_avx)) return Isa::baseline;
  const uint32_t features = cpuid(7).ebx, state = state_saved_by_os();
  if (!has(features, bmi_avx2_bmi2) || !has(state, ymm_state)) return Isa::baseline;
  return has(features, avx512_f_dq_bw_vl) && has(state, zmm_state) ? Isa::avx512 : Isa::avx2;
}
#else
Isa detect() { return Isa::baseline; }
#endif

const Isa best = detect();
std::atomic<Isa> active{best};

}  // namespace

Isa best_isa() { return best; }

Isa active_isa() { return active.load(std::memory_order_relaxed); }

void set_active_isa(Isa isa) {
  if (isa > best) throw std::invalid_argument("this CPU lacks that instruction set");
  active = isa;
}

}  // namespace tv
