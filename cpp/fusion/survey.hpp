// What each member holds, for deciding the kind. Only members, shape and classes are looked at.
#pragma once

#include <vector>

#include "fusion/ensemble.hpp"
#include "simd/value_kernels.hpp"

namespace tv {

constexpr size_t max_listed_values = 4096;

extern const ValueRange no_values;

struct Holdings {
  ValueRange range;
  // Of an integer member, in rising order. Empty for floats, and past max_listed_values.
  std::vector<double> values;
};

// The same members, to be read as doubles that are not scaled.
Ensemble as_doubles(Ensemble ensemble);

// Reads every pixel.
std::vector<Holdings> survey(const Ensemble& ensemble, int threads);

}  // namespace tv
