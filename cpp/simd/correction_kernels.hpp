// The inner loops of a tuned model, which corrects the consensus vote.
#pragma once

#include "simd/blocks.hpp"
#include "simd/dispatch.hpp"

namespace tv {

// A member's support for a label runs from 0 to this.
constexpr int full_vote = 255;
constexpr int near_radii[] = {1, 3};
constexpr int wide_windows = 3;
constexpr int shared_features = 3 + 2 * wide_windows + 2;
constexpr int hard_features = 3, soft_features = 5;
constexpr int32_t no_label = -1;

// The layout that all planes of a tile share. A row has `lanes` spare values at its end, and a
// plane has a chunk. `mark` and `add_up` may spoil values outside their patch.
struct Grid {
  int shape[3];
  Index row_step, plane_step;
};

// A box in a tile, without `stop`.
struct Patch {
  int start[3], stop[3];
};

// Where `lanes` pixels of a row start.
struct Spot {
  int z, y, x;
};

// The integral image of a patch, which wraps round. Row 0 is all zeros. Each row goes on for
// `margin` values to the left, and as many and a block to the right.
struct Integral {
  uint32_t* sums;
  Patch patch;
  int margin;
  Index row_step;
};

// Some blocks of pixels, and where their features go: with `weights`, into one row of weighted
// sums, and else into a row each.
struct FeatureRows {
  const Spot* spots;
  Index count;
  const float* weights;
  float* rows;
  const float* logits;      // by support
  float *least, *greatest;  // of the members' values so far
};

// For each pixel: its two labels as small numbers, the rival's support nearby, and its lead.
struct Contest {
  int32_t *holders, *rivals, *strengths;
  float* leads;
};

struct CorrectionKernels {
  void (*to_supports)(const void* row, Dtype dtype, int length, uint8_t* supports);
  // Full support where a plane of integers holds `label`, or with `others` where it does not.
  void (*mark)(const Grid&, const Patch&, const void* plane, Dtype dtype, int64_t label,
               bool others, uint8_t* supports);
  // With `others`, what the members' supports lack.
  void (*add_up)(const Grid&, const Patch&, const uint8_t* const* supports, int members,
                 bool others, int32_t* total);
  // Makes a label the holder where it is `held`, and elsewhere the rival unless one is stronger.
  // `total` must cover the patch and its neighbours. `columns` has room for a row and 2 values.
  void (*compete)(const Grid&, const Patch&, const int32_t* total, const uint8_t* held, int window,
                  int32_t label, int32_t* columns, const Contest&);
  // Takes both labels from the pixels whose rival is weaker than `least`.
  void (*settle)(const Grid&, const Patch&, int32_t least, const Contest&);
  // The blocks in which a pixel has the label as its holder or rival. Returns their number.
  Index (*find_spots)(const Grid&, const Patch&, int32_t label, const Contest&, Spot* spots);
  void (*integrate_supports)(const Grid&, const uint8_t* supports, const Integral&);
  void (*integrate_total)(const Grid&, const int32_t* total, const Integral&);
  void (*of_member)(const Grid&, const uint8_t* supports, const Integral&, bool is_soft,
                    const FeatureRows&);
  void (*of_ensemble)(const Grid&, const int32_t* total, const Integral& of_total,
                      const Integral& of_held, int members, const int* wide_radii,
                      const FeatureRows&);
  // A label's weighted sums count for it as a rival, and against the rival where it is the holder.
  void (*add_to_leads)(const Grid&, const FeatureRows&, int32_t label, const Contest&);
};

TV_DECLARE_KERNELS(CorrectionKernels, correction_kernels)

}  // namespace tv
