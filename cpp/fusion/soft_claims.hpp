#pragma once

#include <vector>

#include "fusion/claims.hpp"
#include "fusion/pixels.hpp"

namespace tv {

// Finds the claims on disputed pixels of probabilities, where a label is supported by its weighted
// mean probability.
class SoftClaims {
 public:
  SoftClaims(const Ensemble& ensemble, const MemberWeights& weights, const BlockFormat& format);

  // For the first `count` pixels of a gathered block, which have these `places` in the output.
  void add(const void* block, int count, const Index* places, Claims& claims);

 private:
  uint16_t support_of(int label, int lane) const;
  void add_foreground(int lane, Index place, Claims::Cursor& next) const;
  void add_classes(int lane, Index place, Claims::Cursor& next) const;

  const Ensemble& ensemble_;
  const MemberWeights& weights_;
  const BlockFormat format_;
  const int full_support_, planes_;
  Buffer<int32_t> labels_, masses_, sums_;
  Buffer<uint8_t> voters_;
};

}  // namespace tv
