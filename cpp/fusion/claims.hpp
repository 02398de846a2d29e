// What the labels that get a vote at a disputed pixel have in their favour.
#pragma once

#include <algorithm>

#include "base/buffer.hpp"
#include "fusion/consensus_rules.hpp"

namespace tv {

// A pixel's claims follow each other, from the highest label down. Plain probabilities have one,
// that of the foreground.
struct Claim {
  Index place;     // of the pixel in the output, in bytes
  uint64_t label;  // its bits
  uint16_t support;
  uint8_t level;
  bool is_last;
  uint16_t withheld = 0;  // the support that members who abstain could have given
};

// A label's level is its share in a duel with its strongest rival.
inline uint8_t level_of(unsigned support, unsigned rival) {
  return uint8_t(std::min(level_count * support / std::max(support + rival, 1u), level_count - 1u));
}

// Sets the levels of one pixel's claims, and marks the last.
inline void close_pixel(Claim* claims, Index count) {
  uint16_t best = 0, second = 0;
  for (Index i = 0; i < count; ++i) {
    second = std::max(second, std::min(best, claims[i].support));
    best = std::max(best, claims[i].support);
  }
  for (Index i = 0; i < count; ++i) {
    claims[i].level = level_of(claims[i].support, claims[i].support == best ? second : best);
  }
  claims[count - 1].is_last = true;
}

// A batch of claims, each with the members that vote for it: planes() bytes, eight members to each.
class Claims {
 public:
  explicit Claims(int members) : planes_(int(divide_up(members, 8))) {}

  Index size() const { return size_; }
  int planes() const { return planes_; }
  const Claim* begin() const { return claims_.data(); }
  const Claim* end() const { return claims_.data() + size_; }
  const uint8_t* voters() const { return voters_.data(); }

  void clear() { size_ = 0; }

  // Where the next claims go. They count once the caller has moved past them and calls keep().
  struct Cursor {
    Claim* claim;
    uint8_t* voters;
  };
  Cursor make_room(Index more) {
    return {claims_.reserve(size_ + more) + size_,
            voters_.reserve((size_ + more) * planes_) + size_ * planes_};
  }
  void keep(const Cursor& end) { size_ = end.claim - claims_.data(); }

 private:
  const int planes_;
  Index size_ = 0;
  Buffer<Claim> claims_;
  Buffer<uint8_t> voters_;
};

}  // namespace tv
