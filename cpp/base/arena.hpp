#pragma once

#include <mutex>
#include <vector>

#include "base/buffer.hpp"

namespace tv {

// Scratch memory that the threads of a call take from common blocks, and give back all at once.
// Fresh memory costs a tenth as much in huge pages, which what one thread needs would not fill.
class Arena {
 public:
  explicit Arena(int threads) : least_block_(threads > 2 && !is_sanitized ? 2 * huge_page : 0) {}

  // On a cache line, and not initialised.
  template <class T>
  T* take(Index count) {
    const Index bytes = round_up(count * Index(sizeof(T)), 64);
    if (bytes == 0) return nullptr;
    const std::lock_guard lock(mutex_);
    auto block = std::find_if(blocks_.begin(), blocks_.end(),
                              [&](const Block& each) { return each.used + bytes <= each.size; });
    if (block == blocks_.end()) {
      const Index size = std::max(bytes, least_block_);
      block = blocks_.insert(block, {Buffer<char>(size), size, 0});
    }
    block->used += bytes;
    return reinterpret_cast<T*>(&block->data[block->used - bytes]);
  }

  // What was taken may be taken again. Blocks that nobody wanted since the last time are freed.
  void rewind() {
    const auto is_idle = [](const Block& block) { return block.used == 0; };
    blocks_.erase(std::remove_if(blocks_.begin(), blocks_.end(), is_idle), blocks_.end());
    for (Block& block : blocks_) block.used = 0;
  }

 private:
  // ASan sees an overrun only at the end of a block.
#ifdef __SANITIZE_ADDRESS__
  static constexpr bool is_sanitized = true;
#else
  static constexpr bool is_sanitized = false;
#endif

  struct Block {
    Buffer<char> data;
    Index size, used;
  };

  const Index least_block_;
  std::mutex mutex_;
  std::vector<Block> blocks_;
};

}  // namespace tv
