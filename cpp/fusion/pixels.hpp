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

  // The same pixels in memory that someone else owns.
  struct Saved {
    int size;
    Dtype dtype;
    Index block_bytes;
    const int32_t* positions;
    const uint8_t* const* speakers;  // may be null
    const char* values;
  };

  // Whole cache lines.
  Index saved_bytes() const { return round_up(blocks() * (place_bytes() + block_bytes_), 64); }

  Saved save(char* target) const {
    const int padded = blocks() * lanes;
    auto* const positions = reinterpret_cast<int32_t*>(target);
    auto* const speakers =
        speakers_.empty() ? nullptr : reinterpret_cast<const uint8_t**>(positions + padded);
    char* const values = target + blocks() * place_bytes();
    std::copy_n(positions_.data(), padded, positions);
    if (speakers) std::copy_n(speakers_.data(), padded, speakers);
    std::copy_n(values_.data(), blocks() * block_bytes_, values);
    return {size_, dtype_, block_bytes_, positions, speakers, values};
  }

  void load(const Saved& saved) {
    size_ = saved.size;
    if (size_ == 0) return;
    dtype_ = saved.dtype, block_bytes_ = saved.block_bytes;
    positions_.assign(saved.positions, saved.positions + blocks() * lanes);
    if (saved.speakers) speakers_.assign(saved.speakers, saved.speakers + blocks() * lanes);
    std::copy_n(saved.values, blocks() * block_bytes_, values_.reserve(blocks() * block_bytes_));
  }

  // Goes on in the last block with those of `saved` that lie in [begin, end), counted from `begin`.
  // The positions then no longer rise. `everyone` speaks in the padding.
  void append_between(const Saved& saved, int begin, int end, const uint8_t* everyone);

  // Starts a new block. `positions` must have room to be padded.
  void append(Rows rows, int32_t* positions, int count, const Silence& silence,
              const Segment& segment) {
    if (count == 0) return;
    const int first = blocks() * lanes, padded = int(round_up(count, lanes));
    std::fill(positions + count, positions + padded, positions[count - 1]);
    positions_.resize(first);
    positions_.insert(positions_.end(), positions, positions + padded);
    dtype_ = rows.dtype, block_bytes_ = Index(rows.count) * lanes * item_size(dtype_);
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
  Index place_bytes() const {
    return lanes * Index(sizeof(int32_t) + (speakers_.empty() ? 0 : sizeof(void*)));
  }
  void start_block(int first, const Saved& like, const uint8_t* everyone);

  int size_ = 0;
  Dtype dtype_ = Dtype::u8;
  Index block_bytes_ = 0;
  std::vector<int32_t> positions_;
  std::vector<const uint8_t*> speakers_;
  Buffer<char> values_;
};

}  // namespace tv
