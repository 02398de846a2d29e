// The skew divergence of a sliding window from texture models.
#pragma once

#include <cstdint>

#include "texture/codes.hpp"

namespace tv {

// Fills out[object] on the lattice with the least divergence from one of the object's models,
// averaged over the code images. models[model][bin] holds shares, and objects[model] its plane;
// these rise. Only the part of a window that lies in the codes' mask is compared.
void window_divergence(const Codes& codes, PixelMask footprint, const float* models,
                       const std::vector<int>& objects, PerAxis<int> strides, int threads,
                       Planes<float> out);

}  // namespace tv
