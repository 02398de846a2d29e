// How unsure an ensemble of probabilities is.
#pragma once

#include "simd/scan_kernels.hpp"

namespace tv {

enum class Uncertainty { entropy, mutual_information, variance };

// A single probability per pixel stands for two classes, itself and its complement, unless it
// `is_one_class` of several. Their parts add up to the whole measure.
struct Measuring {
  Uncertainty measure;
  bool is_one_class;
};

// Member k has the weight values[k * stride + x] at pixel x. Unless they `vary`, each row is one
// chunk, which serves all pixels.
struct WeightRows {
  const float* values;
  Index stride;
  bool vary;
};

struct UncertaintyKernels {
  // The rows go by member and then by class.
  // `one` is the stored value of probability 1, and `out` has room for whole chunks.
  void (*measure)(Rows rows, int classes, double one, WeightRows weights, Measuring measuring,
                  float* out);
};

TV_DECLARE_KERNELS(UncertaintyKernels, uncertainty_kernels)

}  // namespace tv
