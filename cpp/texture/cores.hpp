// The competition on all threads, where only the labels are wanted.
//
// If no link may exceed a level at which no two objects meet, the labels stay the same. An
// object's core is then known without any order: the pixels that it reaches from its seeds with
// an affinity of that level. The cores cut what is left into pieces that cannot affect each other.
#pragma once

#include <cstdint>

#include "texture/planes.hpp"

namespace tv {

// Fills `labels` as propagate() would from affinity[object] and seeds (0, or an object plus 1),
// or returns false if two objects meet at `level`.
bool label_from_cores(Planes<const uint16_t> affinity, const uint8_t* seeds, PixelMask mask,
                      uint16_t level, int threads, uint8_t* labels);

}  // namespace tv
