#pragma once

#include <cstdint>
#include <map>

#include "base/array.hpp"

namespace tv {

// The pixels of one label in a mask, in its truth, and in both.
struct LabelCount {
  Index found = 0, truth = 0, both = 0;
};

// By the bits of each label that either holds, the background too.
std::map<uint64_t, LabelCount> count_labels(const void* found, const void* truth, Dtype dtype,
                                            Index pixels);

}  // namespace tv
