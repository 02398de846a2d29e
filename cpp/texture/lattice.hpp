// From divergences at every few pixels to affinities at all of them.
#pragma once

#include <cstdint>

#include "texture/planes.hpp"

namespace tv {

// How many samples, `stride` apart from 0 on, it takes to span `size` pixels.
inline ptrdiff_t lattice_size(ptrdiff_t size, int stride) {
  return divide_up(size - 1, stride) + 1;
}

// Turns distances[object][place] of two or more objects into affinities, which are over 1/2 where
// no rival is as near.
void contrast(float* distances, ptrdiff_t objects, ptrdiff_t places, int threads);

// Along one axis, place i of a fine grid lies at origin + i * step in a coarse one.
struct Sampling {
  double origin, step;
};

// Moves `fine` by `weight` towards `coarse`, which is interpolated linearly.
void blend_in(Planes<const float> coarse, PerAxis<Sampling> sampling, float weight, int threads,
              Planes<float> fine);

// Interpolates a lattice of values from 0 to 1 linearly, and rounds them to 1..levels.
void fill_from_lattice(Planes<const float> lattice, PerAxis<int> strides, uint16_t levels,
                       int threads, Planes<uint16_t> out);

}  // namespace tv
