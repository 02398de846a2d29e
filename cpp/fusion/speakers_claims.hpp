#pragma once

#include <vector>

#include "fusion/claims.hpp"
#include "fusion/scanner.hpp"

namespace tv {

// Finds the claims on pixels of any kind, where members may abstain. Only those that speak at a
// pixel support a label there, and one that abstains beside it repeats its vote, as at an edge.
//
// A claim has two flags per member: first whether each votes for it, then whether each abstains.
class SpeakersClaims {
 public:
  SpeakersClaims(const Ensemble& ensemble, const MemberWeights& weights, int max_length);

  // For a part of one row of the ensemble, which `scanner` has loaded. Its first pixel has `place`
  // in `output`, which may be null.
  void add(Scanner& scanner, const Segment& segment, const Output* output, Index place,
           Claims& claims);

 private:
  template <class T>
  void add_hard(const Segment& segment, const uint8_t* contested);
  void add_soft(Scanner& scanner);
  void enter_group(const uint8_t* speaks);
  template <class T, class Vote, class Support>
  void add_pixel(int position, const uint8_t* speaks, Vote vote_of, Support support_of);

  const Ensemble& ensemble_;
  const MemberWeights& weights_;
  const int members_, full_support_;
  std::vector<RowReader> readers_;
  Buffer<int32_t> positions_, labels_, masses_;
  Pixels open_;
  // Of the current pixel's group: who speaks, the support that they can give, and a claim's flags
  // without any vote.
  const uint8_t* speaks_ = nullptr;
  std::vector<int> speakers_;
  int full_ = 0;
  std::vector<uint8_t> silent_flags_;
  // Those of the current call.
  const Output* output_ = nullptr;
  Index place_ = 0;
  Claims* claims_ = nullptr;
};

}  // namespace tv
