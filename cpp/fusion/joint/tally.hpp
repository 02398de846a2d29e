#pragma once

#include <unordered_map>
#include <vector>

#include "fusion/joint/matcher.hpp"

namespace tv::joint {

// Lets every matched patch vote on the open pixels that it covers, a tile at a time.
class Tally {
 public:
  Tally(const Ensemble& masks, const PixelSet& open, const Geometry& geometry,
        const Output& output);

  // `matches` is by tile, and holds those of all the tiles within a patch's reach.
  void vote(const Box& tile, const std::vector<Matches>& matches);

 private:
  static constexpr int32_t no_vote = -1;  // the code where an atlas abstains

  void read_labels(const Box& box);
  void hide_labels(const Box& box);
  int32_t code_of(int64_t label);
  void count(const Matches& matches, const Box& patch, const int32_t* codes, const uint8_t* speaks);
  void decide(const Segment& pixel);

  const Ensemble& masks_;
  const PixelSet& open_;
  const Geometry& geometry_;
  const Output& output_;
  // Ids are arbitrary, so the labels near a tile get codes from 0 up.
  Windows<int32_t> codes_;
  std::unordered_map<int64_t, int32_t> code_by_label_;
  std::vector<int64_t> labels_, votes_;  // by code
  // The codes that have votes at this pixel, and how many they are.
  std::vector<int32_t> voted_for_;
  Index candidates_ = 0;
};

}  // namespace tv::joint
