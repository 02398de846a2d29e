#pragma once

#include <algorithm>

#include "base/buffer.hpp"
#include "fusion/joint/geometry.hpp"
#include "fusion/row_reader.hpp"

namespace tv::joint {

// A copy of one box from every member. Past the image, the nearest pixel repeats.
template <class T>
class Windows {
 public:
  Windows(const Ensemble& ensemble, const Geometry& geometry)
      : ensemble_(ensemble), geometry_(geometry), reader_(ensemble, geometry.layout.row) {
    // Vector lanes past a box read what lies there, so it must not be garbage.
    values_.zeroed(ensemble.size() * geometry.window_size);
  }

  // convert(member, row, length, target) turns a row of the ensemble's dtype into T.
  template <class Convert>
  void read(const Box& box, Convert convert) {
    const Box real = box.inside(geometry_.image());
    const int length = int(real.extent(2)), left = int(real.begin[2] - box.begin[2]);
    box.each_row([&](Index z, Index y) {
      const Segment segment{std::clamp(z, real.begin[0], real.end[0] - 1),
                            std::clamp(y, real.begin[1], real.end[1] - 1), real.begin[2], length};
      const void* const* rows = reader_.read(segment);
      const int place = geometry_.place(z - box.begin[0], y - box.begin[1], 0);
      for (int k = 0; k < ensemble_.size(); ++k) {
        T* row = (*this)[k] + place;
        convert(k, rows[k], length, row + left);
        std::fill_n(row, left, row[left]);
        std::fill(row + left + length, row + box.extent(2), row[left + length - 1]);
      }
    });
  }

  T* operator[](int member) const { return &values_[member * geometry_.window_size]; }

 private:
  const Ensemble& ensemble_;
  const Geometry& geometry_;
  RowReader reader_;
  Buffer<T> values_;
};

}  // namespace tv::joint
