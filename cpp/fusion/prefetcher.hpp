#pragma once

#include <algorithm>

#include "fusion/ensemble.hpp"

namespace tv {

inline void prefetch([[maybe_unused]] const char* address) {
#ifdef __GNUC__
  __builtin_prefetch(address);
#endif
}

// Fetches the next row of every member into cache a little at a time, so that memory is busy while
// the row before it is worked on.
class Prefetcher {
 public:
  explicit Prefetcher(const Ensemble& ensemble) : ensemble_(ensemble) {
    for (const Array& member : ensemble.members) {
      pixel_bytes_ += double(item_size(member.dtype)) * ensemble.classes;
    }
  }

  // Spreads the work over as many calls of step() as the last row had.
  void aim(const Segment& segment) {
    segment_ = segment;
    row_ = 0, next_ = end_ = nullptr;
    const double lines =
        pixel_bytes_ * segment.length / line + ensemble_.size() * ensemble_.classes;
    lines_per_step_ = int(std::min(lines / std::max(steps_, 1), most_in_flight)) + 1;
    steps_ = 0;
  }

  void step() {
    ++steps_;
    for (int left = lines_per_step_; left > 0;) {
      if (next_ >= end_ && !start_row()) return;
      const char* next = next_;
      const char* const stop = next + std::min<Index>(Index(left) * line, end_ - next);
      for (; next < stop; next += line, --left) prefetch(next);
      next_ = stop;
    }
  }

 private:
  static constexpr int line = 64;
  static constexpr double most_in_flight = 128;

  bool start_row() {
    if (row_ == ensemble_.size() * ensemble_.classes) return false;
    const Array& member = ensemble_.members[row_ % ensemble_.size()];
    next_ = member.at(segment_, row_++ / ensemble_.size());
    end_ = next_ +
           (member.strides[2] == item_size(member.dtype) ? segment_.length * member.strides[2] : 0);
    return true;
  }

  const Ensemble& ensemble_;
  double pixel_bytes_ = 0;
  Segment segment_{};
  int row_ = 0, steps_ = 0, lines_per_step_ = 0;
  const char *next_ = nullptr, *end_ = nullptr;
};

}  // namespace tv
