#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "fusion/silence.hpp"
#include "simd/scan_kernels.hpp"

namespace tv {

// Some pixels of a segment, with every member's value, in blocks of `lanes`.
class Pixels {
 public:
  int size() const { return size_; }
  int blocks() const { return int(divide_up(size_, lanes)); }
  // Offsets in the segment, padded to whole blocks.
  const int32_t* positions(int block = 0) const { return positions_.data() + block * lanes; }
  const void* values(int block) const { return values_.data() + block * block_bytes_; }
  // Rows of Silence::speaks, or null if nobody abstains. In the padding all speak.
  const uint8_t* const* speakers(int block) const {
    return speakers_.empty() ? nullptr : speakers_.data() + block * lanes;
  }

  void clear() { size_ = 0; }

  // Starts a new block. `positions` must have room to be padded.
  void append(Rows rows, int32_t* positions, int count, const Silence& silence,
              const Segment& segment) {
    if (count == 0) return;
    const int first = blocks() * lanes, padded = int(round_up(count, lanes));
    std::fill(positions + count, positions + padded, positions[count - 1]);
    positions_.resize(first);
    positions_.insert(positions_.end(), positions, positions + padded);
    block_bytes_ = Index(rows.count) * lanes * item_size(rows.dtype);
    char* values = values_.reserve((first + padded) / lanes * block_bytes_);
    scan_kernels().gather(rows, positions, count, values + first / lanes * block_bytes_);
    size_ = first + count;
    if (!silence) return;
    speakers_.resize(first + padded);
    for (int i = 0; i < padded; ++i) {
      speakers_[first + i] = i < count ? silence.at(segment, positions[i]) : silence.speaks;
    }
  }

 private:
  int size_ = 0;
  Index block_bytes_ = 0;
  std::vector<int32_t> positions_;
  std::vector<const uint8_t*> speakers_;
  Buffer<char> values_;
};

}  // namespace tv
