// The skew divergence of a sliding window from texture models.
#pragma once

#include <cstdint>

#include "texture/codes.hpp"

namespace tv {

// How many samples, `stride` apart from 0 on, it takes to span `size` pixels.
inline ptrdiff_t lattice_size(ptrdiff_t size, int stride) {
  return divide_up(size - 1, stride) + 1;
}

// Fills out[object] on the lattice with the least divergence from one of the object's models,
// averaged over the code images. models[model][bin] holds shares, and objects[model] its plane.
void window_divergence(const Codes& codes, Planes<const bool> footprint, const float* models,
                       const std::vector<int>& objects, int stride, int threads, Planes<float> out);

// Interpolates a lattice of values in 0..65535 linearly, and rounds.
void fill_from_lattice(Planes<const float> lattice, int stride, int threads, Planes<uint16_t> out);

}  // namespace tv
