#include "pictures/rows.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace tv {
namespace {

enum Filter { none, left, up, average, paeth };

// A whole number of pixels of any size.
constexpr size_t block = 48;

bool is_flat(const uint8_t* bytes) { return std::memcmp(bytes, bytes + 1, block - 1) == 0; }
bool is_zero(const uint8_t* bytes) { return bytes[0] == 0 && is_flat(bytes); }

// Without a branch, which shades of grey would make unpredictable.
int choose(bool first, int one, int other) { return other ^ ((one ^ other) & -int(first)); }

// The neighbour that is nearest to left + above - corner.
int nearest(int left, int above, int corner) {
  const int to_left = std::abs(above - corner), to_above = std::abs(left - corner);
  const int to_corner = std::abs(left + above - 2 * corner);
  const int other = choose(to_above <= to_corner, above, corner);
  return choose((to_left <= to_above) & (to_left <= to_corner), left, other);
}

// Adds predict(x, the byte a pixel before) to each byte after the first pixel. Where a block is 0,
// `copy` may fill it.
template <class Copy, class Predict>
void add_predictions(uint8_t* row, size_t width, size_t step, Copy copy, Predict predict) {
  for (size_t start = step; start < width; start += block) {
    const size_t end = std::min(start + block, width);
    if (end - start == block && is_zero(row + start) && copy(start)) continue;
    if (step == 1) {
      uint8_t last = row[start - 1];  // stays in a register
      for (size_t x = start; x < end; ++x) row[x] = last = uint8_t(row[x] + predict(x, last));
    } else {
      for (size_t x = start; x < end; ++x) row[x] = uint8_t(row[x] + predict(x, row[x - step]));
    }
  }
}

void unfilter_row(Filter filter, uint8_t* row, const uint8_t* above, size_t width, size_t step) {
  if (filter == up) {
    for (size_t x = 0; x < width; ++x) row[x] = uint8_t(row[x] + above[x]);
  } else if (filter == left) {
    const auto repeat = [=](size_t x) {
      if (std::memcmp(row + x - step, row + x - step + 1, step - 1) != 0) return false;
      std::memset(row + x, row[x - 1], block);
      return true;
    };
    add_predictions(row, width, step, repeat, [](size_t, int before) { return before; });
  } else if (filter == average) {
    for (size_t x = 0; x < step; ++x) row[x] = uint8_t(row[x] + above[x] / 2);
    const auto predict = [=](size_t x, int before) { return (before + above[x]) / 2; };
    add_predictions(row, width, step, [](size_t) { return false; }, predict);
  } else if (filter == paeth) {
    for (size_t x = 0; x < step; ++x) row[x] = uint8_t(row[x] + above[x]);
    // Once a pixel equals the one above it, the next is predicted by the one above that.
    const auto follow = [=](size_t x) {
      if (std::memcmp(row + x - step, above + x - step, step) != 0) return false;
      std::memcpy(row + x, above + x, block);
      return true;
    };
    const auto predict = [=](size_t x, int before) {
      return nearest(before, above[x], above[x - step]);
    };
    add_predictions(row, width, step, follow, predict);
  }
}

}  // namespace

bool unfilter(uint8_t* data, size_t height, size_t width, size_t pixel_bytes) {
  const std::vector<uint8_t> zeros(width);
  for (size_t y = 0; y < height; ++y) {
    const uint8_t* stored = data + y * (width + 1);
    const uint8_t filter = stored[0];
    if (filter > paeth) return false;
    uint8_t* row = data + y * width;
    std::memmove(row, stored + 1, width);
    unfilter_row(Filter(filter), row, y ? row - width : zeros.data(), width, pixel_bytes);
  }
  return true;
}

bool take_grey(const uint8_t* colours, size_t pixels, uint8_t* grey) {
  constexpr size_t at_once = block / 3;
  for (size_t start = 0; start < pixels; start += at_once) {
    const size_t end = std::min(start + at_once, pixels);
    if (end - start == at_once && is_flat(colours + 3 * start)) {
      std::memset(grey + start, colours[3 * start], at_once);
      continue;
    }
    for (size_t at = start; at < end; ++at) {
      const uint8_t* pixel = colours + 3 * at;
      if (pixel[0] != pixel[1] || pixel[0] != pixel[2]) return false;
      grey[at] = pixel[0];
    }
  }
  return true;
}

}  // namespace tv
