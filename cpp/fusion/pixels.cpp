#include "fusion/pixels.hpp"

namespace tv {
namespace {

template <class T>
void copy_lane(const char* from, Index block_bytes, char* to) {
  for (Index at = 0; at < block_bytes; at += lanes * sizeof(T))
    std::memcpy(to + at, from + at, sizeof(T));
}

}  // namespace

void Pixels::start_block(const Saved& like, const uint8_t* everyone) {
  item_size_ = like.item_size, block_bytes_ = like.block_bytes;
  const Index start = size_ / lanes * block_bytes_;
  std::fill_n(values_.reserve(start + block_bytes_) + start, block_bytes_, 0);
  positions_.resize(size_), positions_.resize(size_ + lanes, 0);
  if (like.speakers) speakers_.resize(size_), speakers_.resize(size_ + lanes, everyone);
}

void Pixels::append_between(const Saved& saved, int begin, int end, const uint8_t* everyone) {
  const auto copy = saved.item_size == 1   ? copy_lane<uint8_t>
                    : saved.item_size == 2 ? copy_lane<uint16_t>
                    : saved.item_size == 4 ? copy_lane<uint32_t>
                                           : copy_lane<uint64_t>;
  for (int first = 0; first < saved.size; first += lanes) {
    const int32_t* x = saved.positions + first;
    if (x[0] >= end || x[lanes - 1] < begin) continue;
    int before_begin = 0, before_end = 0;
    for (int p = 0; p < lanes; ++p) before_begin += x[p] < begin, before_end += x[p] < end;
    const char* block = saved.values + first / lanes * saved.block_bytes;
    for (int p = before_begin; p < std::min(before_end, saved.size - first); ++p, ++size_) {
      if (size_ % lanes == 0) start_block(saved, everyone);
      positions_[size_] = x[p] - begin;
      if (saved.speakers) speakers_[size_] = saved.speakers[first + p];
      copy(block + p * item_size_, block_bytes_,
           &values_[size_ / lanes * block_bytes_ + size_ % lanes * item_size_]);
    }
  }
}

}  // namespace tv
