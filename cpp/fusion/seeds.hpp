// Which of the members' objects stand for a fused object, and which vote on its shape.
#pragma once

#include <vector>

#include "fusion/objects.hpp"

namespace tv {

// Seeds are numbered from 1, the best first. Number 0 is no seed.
struct Seeds {
  std::vector<int32_t> choices;      // for each object, the seed that it votes for
  std::vector<int32_t> turnouts;     // for each seed, the weight of the members that vote on it
  std::vector<int32_t> electorates;  // likewise, and of the others that have a say on it
  std::vector<uint8_t> voters;       // if members may abstain: [seed][member], who votes on it
};

// The weights are above 0, and their sum is below 2^30. `unseen` is empty, or has for each object
// and member at how many of its pixels that member abstains.
Seeds choose_seeds(const ObjectTable& table, const std::vector<Index>& unseen,
                   const std::vector<int32_t>& weights, int threads);

}  // namespace tv
