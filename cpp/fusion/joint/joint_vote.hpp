#pragma once

#include "fusion/ensemble.hpp"

namespace tv {

struct JointOptions {
  Shape patch_radius, search_radius;
  Shape axis_order;  // each axis's place among the caller's
};

// Joint label fusion (Wang et al. 2013) of binary masks or label maps, into a mask or probability.
// `images` has one for each member, and then the target.
void vote_jointly(const Ensemble& masks, const std::vector<Array>& images,
                  const JointOptions& options, const Output& output, int threads);

}  // namespace tv
