// The objects of instance masks, and how they overlap.
#pragma once

#include <vector>

#include "fusion/ensemble.hpp"
#include "fusion/runs.hpp"

namespace tv {

// All pixels of a member that have one id.
struct Object {
  Index area;
  Index first;  // the least position of a pixel
  int member;
};

inline bool is_most_of(const Object& object, Index pixels) { return 2 * pixels > object.area; }

// What an object shares with one of another member.
struct Overlap {
  int32_t other;
  Index pixels;
  // If the other holds most of this object: what it shares with all objects of this one's member.
  Index others_cover;
};

struct Overlaps {
  Overlap *first, *last;
  Overlap* begin() const { return first; }
  Overlap* end() const { return last; }
};

// The members' runs in the segments [begin, end), by segment and then by member.
struct Band {
  Index begin, end;
  RunRows rows;
  std::vector<int32_t> objects;  // runs number the objects within the band; these are the table's
};

struct ObjectTable {
  std::vector<Object> objects;     // by member
  std::vector<Overlaps> overlaps;  // for each object, by the other's number
  std::vector<Band> bands;
  Buffer<Overlap> storage;

  int32_t size() const { return int32_t(objects.size()); }
};

// Reads every pixel once. `steps` weigh z, y and x in the position of a pixel.
ObjectTable find_objects(const Ensemble& ensemble, const Shape& steps, int threads);

// Calls visit(number) for all numbers below `count`.
template <class Visit>
void each_object(int32_t count, int threads, Visit visit) {
  constexpr Index per_task = 1024;
  parallel_for(divide_up(count, per_task), threads, [&](Index task, int) {
    const Index end = std::min<Index>(count, (task + 1) * per_task);
    for (Index number = task * per_task; number < end; ++number) visit(int32_t(number));
  });
}

template <class T, class Before>
void sort_with_checkpoints(std::vector<T>& values, Before before) {
  uint16_t comparisons = 0;
  std::sort(values.begin(), values.end(), [&](const T& a, const T& b) {
    if (++comparisons == 0) checkpoint();
    return before(a, b);
  });
}

}  // namespace tv
