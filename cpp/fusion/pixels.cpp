#include "fusion/pixels.hpp"

namespace tv {

void Pixels::start_block(int first, const Saved& like, const uint8_t* everyone) {
  dtype_ = like.dtype, block_bytes_ = like.block_bytes;
  const Index start = first / lanes * block_bytes_;
  std::fill_n(values_.reserve(start + block_bytes_) + start, block_bytes_, 0);
  positions_.resize(first), positions_.resize(first + lanes, 0);
  if (like.speakers) speakers_.resize(first), speakers_.resize(first + lanes, everyone);
}

void Pixels::append_between(const Saved& saved, int begin, int end, const uint8_t* everyone) {
  if (saved.size == 0) return;
  with_bits(saved.dtype, [&](auto type) {
    using T = decltype(type);
    const Index block_size = saved.block_bytes / Index(sizeof(T));
    for (int first = 0; first < saved.size; first += lanes) {
      const int32_t* x = saved.positions + first;
      if (x[0] >= end || x[lanes - 1] < begin) continue;
      int before_begin = 0, before_end = 0;
      for (int p = 0; p < lanes; ++p) before_begin += x[p] < begin, before_end += x[p] < end;
      const T* source = reinterpret_cast<const T*>(saved.values) + first / lanes * block_size;
      unsigned place = size_;
      for (int p = before_begin, last = std::min(before_end, saved.size - first); p < last; ++p) {
        if (place % lanes == 0) start_block(place, saved, everyone);
        positions_[place] = x[p] - begin;
        if (saved.speakers) speakers_[place] = saved.speakers[first + p];
        T* target =
            reinterpret_cast<T*>(values_.data()) + place / lanes * block_size + place % lanes;
        for (Index at = 0; at < block_size; at += lanes) target[at] = source[at + p];
        ++place;
      }
      size_ = int(place);
    }
  });
}

}  // namespace tv
