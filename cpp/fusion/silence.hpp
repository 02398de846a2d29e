// Where members abstain. RowReader gives them the background there, which adds to no overlap.
#pragma once

#include <algorithm>
#include <vector>

#include "fusion/regions.hpp"
#include "simd/blocks.hpp"

namespace tv {

// Pixels at which the same members speak form a group. In group 0 all do.
struct Silence {
  Regions groups;
  const uint8_t* speaks = nullptr;  // [group][member], 0 or 1
  int members = 0;

  explicit operator bool() const { return speaks != nullptr; }

  const uint8_t* in(Index group) const { return speaks + group * members; }
  const uint8_t* at(const Segment& segment, Index x) const { return in(groups.at(segment, x)); }

  // Sets the flags of the pixels at which some member abstains.
  void flag(const Segment& segment, uint8_t* flags) const {
    groups.each_run(segment, [&](int32_t group, int begin, int end) {
      if (group != 0) std::fill(flags + begin, flags + end, 1);
    });
  }
};

// Who speaks at each pixel of a block, as [member][lanes]. Most blocks are like the one before.
class Speakers {
 public:
  explicit Speakers(int members) : members_(members), flags_(members * lanes) {}

  // `rows` holds, for each lane, a row of Silence::speaks.
  void set(const uint8_t* const* rows) {
    for (int p = 0; p < lanes; ++p) {
      if (rows[p] == rows_[p]) continue;
      rows_[p] = rows[p], counts_[p] = 0;
      for (int k = 0; k < members_; ++k) counts_[p] += flags_[k * lanes + p] = rows[p][k];
    }
  }

  const int32_t* flags() const { return flags_.data(); }
  int count(int lane) const { return counts_[lane]; }
  bool are_all() const { return std::count(counts_, counts_ + lanes, members_) == lanes; }

 private:
  int members_;
  std::vector<int32_t> flags_;
  const uint8_t* rows_[lanes] = {};
  int counts_[lanes] = {};
};

}  // namespace tv
