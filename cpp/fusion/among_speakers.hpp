// The rules of a vote, held at each pixel of a block among the members that speak there.
#pragma once

#include "fusion/silence.hpp"
#include "simd/vote_kernels.hpp"

namespace tv {

// Makes the scores those of weights that have mean 1 among the speakers. The others score 0.
inline void rescale_scores(const Speakers& speakers, int members, const double* weights,
                           double* scores) {
  if (speakers.are_all()) return;
  const int32_t* speaks = speakers.flags();
  double scale[lanes] = {};
  for (int k = 0; k < members; ++k) {
    for (int p = 0; p < lanes; ++p) scale[p] += speaks[k * lanes + p] * weights[k];
  }
  for (int p = 0; p < lanes; ++p) {
    const int count = speakers.count(p);
    scale[p] = count == members || !(scale[p] > 0) ? 1 : count / scale[p];
  }
  for (int k = 0; k < members * lanes; k += lanes) {
    for (int p = 0; p < lanes; ++p) scores[k + p] *= speaks[k + p] * scale[p];
  }
}

// VoteKernels::shares, with `scratch` of a block's size. Where nobody speaks, the winner is -1.
inline void share_among(const Speakers& speakers, const Rule& rule, const double* scores,
                        const double* areas, const double* values, double* scratch, double* shares,
                        double* winner) {
  constexpr double last_place = -1e300;
  const int32_t* speaks = speakers.flags();
  const int size = rule.members * lanes;
  // A threshold is a part of the number of all members.
  double scale[lanes];
  for (int p = 0; p < lanes; ++p) {
    const double speaking = std::max(speakers.count(p), 1);
    scale[p] = rule.kind == Rule::threshold ? rule.members / speaking : 1;
  }
  for (int k = 0; k < size; k += lanes) {
    for (int p = 0; p < lanes; ++p) {
      scratch[k + p] = speaks[k + p] ? scores[k + p] * scale[p] : last_place;
    }
  }
  vote_kernels().shares(rule, scratch, areas, values, shares, winner);
  for (int at = 0; at < size; ++at) shares[at] = speaks[at] ? shares[at] : 0;
  for (int p = 0; p < lanes; ++p) winner[p] = speakers.count(p) ? winner[p] : -1;
}

// The shares of the speakers alone. Where that leaves none, a silent member gets all, so that the
// result is the background.
inline void silence_shares(const Speakers& speakers, int members, const double* shares,
                           double* result) {
  const int32_t* speaks = speakers.flags();
  double total[lanes] = {};
  for (int k = 0; k < members * lanes; k += lanes) {
    for (int p = 0; p < lanes; ++p) total[p] += result[k + p] = shares[k + p] * speaks[k + p];
  }
  for (int p = 0; p < lanes; ++p) {
    for (int k = 0; k < members && !(total[p] > 0); ++k) {
      total[p] = result[k * lanes + p] = !speaks[k * lanes + p];
    }
  }
}

}  // namespace tv
