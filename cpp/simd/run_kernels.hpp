// Rows as runs of one object, and the vote between objects.
#pragma once

#include "simd/blocks.hpp"
#include "simd/dispatch.hpp"

namespace tv {

// The pixels [begin, end) of a segment.
struct Run {
  uint16_t begin, end;
  int32_t object;
};

struct RunKernels {
  // Flags the values that differ from the one before. The first is compared with 0.
  void (*flag_changes)(const void* row, Dtype dtype, int length, uint8_t* flags);
  // Writes values[run.object] over each of the rising runs, and 0 elsewhere. The row has room for
  // two chunks past `length`.
  void (*draw)(const Run* runs, int count, const int32_t* values, int length, int32_t* row);
  // Each member's row of ballots names a seed or 0. The seed with the most weight wins, or the
  // lowest of several, if it has half of its turnout.
  void (*count_ballots)(const int32_t* ballots, Index stride, const int32_t* weights, int members,
                        const int32_t* turnouts, int length, int32_t* winners);
};

TV_DECLARE_KERNELS(RunKernels, run_kernels)

}  // namespace tv
