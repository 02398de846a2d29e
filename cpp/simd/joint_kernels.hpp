// Patch search and weights of the joint vote.
#pragma once

#include "simd/blocks.hpp"
#include "simd/dispatch.hpp"

namespace tv {

// An intensity, on a scale that the target and the atlases share.
using Level = int16_t;

// level = (value - centre) / step, rounded and clipped to [-limit, limit]. NaN is 0.
struct LevelScale {
  double centre, step, limit;
};

// Boxes of pixels are copied to windows with these strides, so that a place is one number. A patch
// is addressed by its first corner. Kernels may touch a chunk past the end of any array.
struct PatchLayout {
  int plane, row;            // strides
  int depth, height, width;  // of a patch
  int size;                  // its pixels
};

// A block of patches that follow each other along x.
struct PatchRun {
  int32_t place;  // in a plane of a window
  int32_t cell;   // in a plane of the search's scratch
};

// A window as the search reads it. The floats are whole numbers below 2^24, so they are exact.
struct SearchImage {
  float *levels, *patch_sums;
};

// Finds one atlas's best offset for the patches in a box.
struct PatchSearch {
  PatchLayout layout;
  int planes, rows, columns;  // of the box
  SearchImage target, atlas;
  // Only these are scored. Those of plane z begin at first_runs[z].
  const PatchRun* runs;
  const int32_t* first_runs;
  // By run: the least cost so far, with the rank of its offset in the bits of `rank_mask`.
  int32_t* best;
  int32_t rank_mask;
  int32_t* scratch;                // a plane for each offset that is tried at once, and one more
  int scratch_plane, scratch_row;  // its strides
};

// The weights of a patch add up to this, but for rounding.
constexpr int full_weight = 65536;

struct JointKernels {
  void (*to_levels)(const double* values, int length, LevelScale scale, Level* levels);
  // Fills `image` for the patches in the first `rows` rows of `planes` planes of a window.
  // `scratch` has room for two planes.
  void (*prepare)(const PatchLayout& layout, const Level* window, int planes, int rows,
                  float* scratch, SearchImage image);
  // Tries `count` offsets: the atlas at `shift`, and at the places that follow it along x.
  void (*try_offsets)(const PatchSearch& search, int shift, const int32_t* ranks, int count);
  // Sums the products of each pair of patches' absolute errors, into one lane of a block that holds
  // a lower triangle by rows. `scratch` has room for count + 1 patches, padded by a chunk.
  void (*error_products)(const PatchLayout& layout, const Level* target,
                         const Level* const* atlases, int count, Level* scratch, double* products);
  // From a block of products, which it overwrites, to a block of weights. `speaks` is a block of
  // flags, and the products of an atlas that does not speak are 0.
  void (*solve_weights)(double* products, const int32_t* speaks, int count, double* scratch,
                        int32_t* weights);
};

TV_DECLARE_KERNELS(JointKernels, joint_kernels)

}  // namespace tv
