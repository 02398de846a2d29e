#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <new>

#include "base/dtype.hpp"
#include "base/parallel.hpp"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace tv {

constexpr Index huge_page = 2 << 20;

// Fills in pieces, between which the user may interrupt.
template <class T>
T* fill_with_zeros(T* data, Index size) {
  constexpr Index piece = (16 << 20) / sizeof(T);
  for (Index at = 0; at < size; at += piece) {
    if (at > 0) checkpoint();
    std::fill_n(data + at, std::min(piece, size - at), T{});
  }
  return data;
}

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
      Pointer grown = allocate(size * sizeof(T));
      std::copy_n(data_.get(), capacity_, grown.get());
      data_ = std::move(grown);
      capacity_ = size;
    }
    return data_.get();
  }

  T* zeroed(Index size) {
    if (size > capacity_) *this = Buffer(size);
    return fill_with_zeros(data_.get(), size);
  }

  T* data() const { return data_.get(); }
  T& operator[](Index at) const { return data_.get()[at]; }

 private:
  struct Free {
    std::align_val_t alignment;
    void operator()(T* data) const { ::operator delete(data, alignment); }
  };
  using Pointer = std::unique_ptr<T, Free>;

  // Large buffers ask for huge pages, as NumPy's arrays do.
  static Pointer allocate(Index bytes) {
    const std::align_val_t alignment{size_t(bytes < huge_page ? 64 : huge_page)};
    void* data = ::operator new(bytes, alignment);
#ifdef MADV_HUGEPAGE
    if (bytes >= huge_page) madvise(data, bytes, MADV_HUGEPAGE);
#endif
    return Pointer(static_cast<T*>(data), Free{alignment});
  }

  Pointer data_;
  Index capacity_ = 0;
};

}  // namespace tv
