#pragma once

#include "fusion/claims.hpp"
#include "fusion/row_reader.hpp"
#include "simd/consensus_kernels.hpp"

namespace tv {

// Finds the claims on disputed pixels of label maps, where a label is supported by
// the votes at the pixel and at its face neighbours.
//
// Disputed pixels come in runs, so they are gathered in short strips along x, with the
// strips beside them. Laid end to end these make short rows, on which the kernels work densely.
class LabelClaims {
 public:
  LabelClaims(const Ensemble& ensemble, const MemberWeights& weights);

  // A row of the image, in which the pixel at some position has x = `x` + position, and the place
  // `place` + position * `step`.
  struct Row {
    Index z, y, x, place, step;
  };

  // Queues the pixels at the rising positions from `next` on, until the row or the queue ends.
  // Returns the first position that it did not take.
  const int32_t* add(const Row& row, Index row_end, const int32_t* next, const int32_t* end);

  bool is_full() const { return strip_count_ == capacity_; }
  void flush(Claims& claims);

 private:
  // Its first and last pixel are there only as neighbours. It may hang over the image's edge.
  struct Strip {
    Index z, y, x;
  };
  struct Pixel {
    Index lane, place;
  };

  Neighbourhoods gather();
  template <class T>
  void gather_member(const Array& member, Index step, T* row) const;
  template <class T>
  void add_labels(const Pixel* pixel, const Pixel* end, Claims& claims) const;

  const Ensemble& ensemble_;
  const MemberWeights& weights_;
  const int most_shift_, sides_;
  const Index capacity_;
  Buffer<Strip> strips_;
  Buffer<Pixel> pixels_;
  Index strip_count_ = 0, pixel_count_ = 0;

  // The strips as an ensemble of one row, which the reader brings to the common dtype.
  Buffer<char> stored_;
  const Ensemble gathered_;
  RowReader reader_;

  Buffer<uint64_t> labels_;
  Buffer<uint16_t> counts_, supports_;
  Buffer<uint8_t> voters_;
};

}  // namespace tv
