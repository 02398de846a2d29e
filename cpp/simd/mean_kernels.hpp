// The mean of whole rows of probabilities, in one pass that also checks them.
#pragma once

#include "simd/vote_kernels.hpp"

namespace tv {

struct MeanTask {
  const double* shares;  // one per member, and all above 0
  int members, classes;
  double total, one;  // of the shares; the stored value of probability 1
  // Foreground needs this sum, and if `is_bounded` a member with this value.
  double passing_sum, least_foreground;
  bool has_unit_shares;
  bool is_bounded;      // the members' least and greatest value can change a result
  bool is_interleaved;  // each member has one row, with the classes of a pixel side by side
  Dtype to;             // floats for the means, else for the mask
  Index layer_stride;
  double* scratch;  // `mean_scratch_rows` rows, each of whole chunks
};

constexpr int mean_scratch_rows = 4;

struct MeanKernels {
  // `rows` run by member, then class, hold at least a chunk of pixels, and may be halves. It gives
  // what VoteKernels::mean and class_means do. False if the bits of a value exceed those of
  // probability 1.
  bool (*mean_of_rows)(const MeanTask& task, Rows rows, char* target);
};

TV_DECLARE_KERNELS(MeanKernels, mean_kernels)

}  // namespace tv
