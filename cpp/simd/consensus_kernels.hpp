// The consensus vote's inner loops.
#pragma once

#include "simd/blocks.hpp"
#include "simd/dispatch.hpp"

namespace tv {

// Supports are in eighths of a member's weight: each face neighbour has one, and the pixel itself
// has the rest.
constexpr int support_unit = 8;

// Until its cut is known, a binary mask holds 0 or 1 where the members agree, and elsewhere this
// plus the level.
constexpr int first_level_byte = 2;

// A row per member, in which a pixel's neighbours along x lie beside it, and those along y and z at
// -step, +step, +2 step and +3 step.
struct Neighbourhoods {
  const void* const* rows;
  int members;
  Dtype dtype;
  Index step;
  bool has_z;
};

// The labels that get a vote at each pixel of a chunk, from the highest down.
struct Candidates {
  uint16_t* counts;    // [chunk]
  void* labels;        // [candidate][chunk], in the rows' dtype
  uint16_t* supports;  // [candidate][chunk]
  uint8_t* voters;     // [candidate][plane][chunk], eight members to a byte
};

struct ConsensusKernels {
  // For the chunk that starts `at`. Neighbours move a support by at most `most_shift`.
  void (*find_candidates)(const Neighbourhoods& pixels, Index at, const uint16_t* weights,
                          int most_shift, const Candidates& candidates);
  // sums[class][lanes] from masses[member][class][lanes].
  void (*weigh_masses)(const int32_t* masses, const uint16_t* weights, int members, int classes,
                       int32_t* sums);
  // voters[plane][lanes] from flags[member][lanes], which are 0 or 1.
  void (*pack_voters)(const int32_t* flags, int members, uint8_t* voters);
  // Flags where a run of one label starts or ends, among the pixels that are `counted`.
  void (*mark_runs)(const void* labels, Dtype dtype, const uint8_t* counted, int length,
                    uint8_t* changes);
  // Turns levels from `cut` up, and agreed foreground, into `on`, and the other bytes into 0.
  void (*cut_levels)(uint8_t* bytes, int length, int cut, uint8_t on);
};

TV_DECLARE_KERNELS(ConsensusKernels, consensus_kernels)

}  // namespace tv
