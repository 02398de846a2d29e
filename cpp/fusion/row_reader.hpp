#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "fusion/ensemble.hpp"

namespace tv {

// Gives the members' rows in the ensemble's dtype, in place where they already are.
class RowReader {
 public:
  RowReader(const Ensemble& ensemble, int max_length);

  // Rows by member, then class. `copy` also rewrites -0 as 0.
  const void* const* read(const Segment& segment, bool copy = false);

 private:
  void convert(int member, const char* source, int length, char* target);

  const Ensemble& ensemble_;
  Index padded_length_;
  std::vector<bool> in_place_;
  std::vector<const void*> rows_;
  Buffer<char> converted_, packed_;
  Buffer<float> widened_;
};

// A segment length at which all members' rows stay in cache.
int cached_length(const Ensemble& ensemble);

}  // namespace tv
