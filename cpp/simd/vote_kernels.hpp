// From scores to each member's share of the vote, and from shares to the result. Arrays hold a
// block, T values[members][lanes], or one value per lane.
#pragma once

#include "simd/scan_kernels.hpp"

namespace tv {

constexpr double score_tolerance = 1e-9;
constexpr double tally_tolerance = 1e-12;

struct Rule {
  enum Kind { best, threshold, power } kind;
  double value;  // how many of the best vote, the score that passes, or the exponent
  int members;
  const double* weights;
};

// Values are stored as multiples of 1 / `one`, and `least_foreground` is the first to reach
// `cutoff`.
struct Scale {
  double one, cutoff, least_foreground;
};

struct Tally {
  int32_t label[lanes];
  double share[lanes];
  double lead[lanes];  // how far, as a share of the vote, the label is from changing
};

struct VoteKernels {
  // The label of the best member, if scores that are off by `error` leave no doubt of it.
  bool (*rough_best)(const float* scores, const int32_t* labels, int members, float error,
                     int32_t* label);
  // False if `error` leaves in doubt who votes. A tally holds if its lead exceeds `lead_needed`.
  bool (*rough_shares)(const Rule& rule, const float* scores, float error, double* shares,
                       double* lead_needed);
  // Equal scores rank by area, then by value (which may be null), then by order. Rule::best
  // also gives the last member that it chose.
  void (*shares)(const Rule& rule, const double* scores, const double* areas, const double* values,
                 double* shares, double* last_chosen);
  void (*mean)(const double* shares, const double* values, int members, Scale scale, Tally& tally);
  void (*plurality)(const double* shares, const double* labels, int members, Tally& tally);
  // Gives the mean of each class if `means` is not null, and else the tally.
  void (*class_means)(const double* shares, const double* values, int members, int classes,
                      double one, double* means, Tally& tally);
};

TV_DECLARE_KERNELS(VoteKernels, vote_kernels)

}  // namespace tv
