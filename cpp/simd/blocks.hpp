// The units that kernels work in.
#pragma once

#include "base/dtype.hpp"

namespace tv {

// Rows are handled in chunks. A member's row must hold at least one, and every other row is
// padded with zeros to whole chunks.
constexpr int chunk = 64;

// Gathered pixels lie side by side in blocks: T block[depth][lanes], zero past the last pixel.
constexpr int lanes = 16;

}  // namespace tv
