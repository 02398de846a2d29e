// For kernel files only.
#pragma once

#include "simd/lanes.hpp"

namespace tv {
namespace {

// Starts to bring at[offset] into the outer caches. It may lie past the array.
template <class T>
TV_INLINE void fetch_ahead([[maybe_unused]] const T* at, [[maybe_unused]] Index offset) {
#ifdef __GNUC__
  __builtin_prefetch(reinterpret_cast<const void*>(uintptr_t(at) + offset * sizeof(T)), 0, 2);
#endif
}

}  // namespace
}  // namespace tv
