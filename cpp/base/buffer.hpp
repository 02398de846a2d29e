#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>

#include "base/dtype.hpp"
#include "base/parallel.hpp"

namespace tv {

// Scratch memory on a cache line. It only grows, and is not initialised.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) { reserve(size); }

  // Keeps the content.
  T* reserve(Index size) {
    if (size > capacity_) {
      size = std::max(size, capacity_ + capacity_ / 2);
      Pointer grown(static_cast<T*>(::operator new(size * sizeof(T), alignment)));
      std::copy_n(data_.get(), capacity_, grown.get());
      data_ = std::move(grown);
      capacity_ = size;
    }
    return data_.get();
  }

  T* zeroed(Index size) {
    if (size > capacity_) *this = Buffer(size);
    constexpr Index piece = (16 << 20) / sizeof(T);
    for (Index at = 0; at < size; at += piece) {
      if (at > 0) checkpoint();
      std::fill_n(data_.get() + at, std::min(piece, size - at), T{});
    }
    return data_.get();
  }

  T* data() const { return data_.get(); }
  T& operator[](Index at) const { return data_.get()[at]; }

 private:
  static constexpr std::align_val_t alignment{64};
  struct Free {
    void operator()(T* data) const { ::operator delete(data, alignment); }
  };
  using Pointer = std::unique_ptr<T, Free>;

  Pointer data_;
  Index capacity_ = 0;
};

}  // namespace tv
