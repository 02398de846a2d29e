// A tuned model's view of a case. At a dispute, the consensus's label is the holder, and the other
// label with the most support at and beside the pixel is its rival.
#pragma once

#include <array>
#include <vector>

#include "fusion/ensemble.hpp"
#include "simd/correction_kernels.hpp"

namespace tv {

struct CorrectionCase {
  const Ensemble& ensemble;
  Array consensus;  // with plain rows; for binary masks and probabilities, all but 0 is label 1
  bool is_soft;     // whether the members get the features of probabilities
  std::array<int, wide_windows> wide_radii;  // rising
  int window;                                // the pixels within radius 1: 9 or 27
  Box box;                                   // where to look
  Shape place_steps;                         // a pixel's place is its dot product with these
  int threads;

  bool is_binary() const {
    return ensemble.kind == Kind::binary || ensemble.kind == Kind::probabilities;
  }
  int member_features() const { return is_soft ? soft_features : hard_features; }
  // Those of the ensemble, and then those of each member.
  Index features() const { return shared_features + Index(member_features()) * ensemble.size(); }
};

// One row for each of the rising `labels`, and one for any other: what the label must lead by as
// a rival, a bias, and a weight for each feature. In a binary case label 0 has no features.
struct LabelWeights {
  std::vector<int64_t> labels;
  const float* rows;
};

struct Dispute {
  int64_t place, rival, holder;
  float value;
};

// All disputes, each with its rival's support nearby, from 0 to `full_vote`.
std::vector<Dispute> find_disputes(const CorrectionCase& scene);

// The disputes whose rival leads by more than `floor`, each with that lead.
std::vector<Dispute> weigh_disputes(const CorrectionCase& scene, const LabelWeights& weights,
                                    float floor);

// Fills features[rival or holder][feature][pixel], for some of the disputes.
void describe_disputes(const CorrectionCase& scene, const std::vector<Shape>& pixels,
                       float* features);

}  // namespace tv
