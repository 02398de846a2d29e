#include "fusion/joint/pixel_set.hpp"

#include <numeric>

#include "base/segments.hpp"
#include "fusion/row_reader.hpp"
#include "fusion/share_vote.hpp"

namespace tv::joint {
namespace {

constexpr Index pixels_per_task = 1 << 18;

template <class T>
void mark_differences(const T* __restrict a, const T* __restrict b, int length,
                      uint8_t* __restrict flags) {
  for (int x = 0; x < length; ++x) flags[x] |= a[x] != b[x];
}

void unite(const uint8_t* __restrict source, Index length, uint8_t* __restrict flags) {
  for (Index x = 0; x < length; ++x) flags[x] |= source[x];
}

struct DisputeFinder {
  DisputeFinder(const Ensemble& masks, const Array& flags, int max_length)
      : masks(masks), flags(flags), reader(masks, max_length) {}

  void operator()(const Segment& segment) {
    // Copying turns each binary member's own foreground value into 1.
    const void* const* rows = reader.read(segment, masks.kind == Kind::binary);
    with_bits(masks.dtype, [&](auto type) {
      using Row = const decltype(type)*;
      for (int k = 1; k < masks.size(); ++k) {
        mark_differences(Row(rows[0]), Row(rows[k]), segment.length,
                         reinterpret_cast<uint8_t*>(flags.at(segment)));
      }
    });
  }

  const Ensemble& masks;
  const Array flags;
  RowReader reader;
};

// The scanner would take an abstention for a vote for the background.
void flag_dissent(const Ensemble& masks, const Array& flags, int threads) {
  const auto [depth, height, width] = masks.shape;
  Buffer<float> dissent(pixel_count(masks.shape));
  const Array view{reinterpret_cast<char*>(dissent.data()),
                   Dtype::f32,
                   false,
                   {4 * height * width, 4 * width, 4}};
  const std::vector<double> equal_shares(masks.size(), 1);
  vote_by_shares(masks, {}, equal_shares.data(), {Product::disagreement, view}, threads);
  for (Index row = 0; row < depth * height; ++row) {
    char* target = flags.at({row / height, row % height, 0, 0});
    for (Index x = 0; x < width; ++x) target[x] = dissent[row * width + x] > 0;
  }
}

}  // namespace

Array PixelSet::view() const {
  return {reinterpret_cast<char*>(flags_.data()), Dtype::u8, false,
          Shape{shape_[1] * shape_[2], shape_[2], 1}};
}

PixelSet PixelSet::disputed(const Ensemble& masks, int threads) {
  PixelSet set(masks.shape);
  if (masks.silence) {
    flag_dissent(masks, set.view(), threads);
    return set;
  }
  std::vector<Array> arrays = masks.members;
  arrays.push_back(set.view());
  const Segments segments(masks.shape, arrays, cached_length(masks));
  segments.visit(threads_worth_starting(masks.bytes(), threads), [&] {
    return std::make_unique<DisputeFinder>(masks, set.view(), segments.max_length());
  });
  return set;
}

PixelSet PixelSet::grown(const Shape& radius, int threads) const {
  PixelSet set = grown_along(0, radius[0], threads);
  for (int axis : {1, 2}) set = set.grown_along(axis, radius[axis], threads);
  return set;
}

PixelSet PixelSet::grown_along(int axis, Index radius, int threads) const {
  PixelSet set(shape_);
  // A sheet is the stretch of memory in which only this axis and the faster ones vary.
  const Index pixels = pixel_count(shape_), stride = view().strides[axis];
  const Index sheet = stride * shape_[axis];
  const int used = threads_worth_starting(double(pixels), threads);
  parallel_for(divide_up(pixels, pixels_per_task), used, [&](Index task, int) {
    const Index begin = task * pixels_per_task, end = std::min(begin + pixels_per_task, pixels);
    for (Index start = begin / sheet * sheet; start < end; start += sheet) {
      for (Index shift = -radius * stride; shift <= radius * stride; shift += stride) {
        const Index from = std::max({begin, start, start - shift});
        const Index to = std::min({end, start + sheet, start + sheet - shift});
        if (from < to) unite(&flags_[from + shift], to - from, &set.flags_[from]);
      }
    }
  });
  return set;
}

Index PixelSet::size() const {
  Index count = 0;
  for (Index begin = 0; begin < pixel_count(shape_); begin += pixels_per_task) {
    checkpoint();
    const uint8_t* flags = &flags_[begin];
    count +=
        std::accumulate(flags, flags + std::min(pixels_per_task, pixel_count(shape_) - begin), 0);
  }
  return count;
}

Box PixelSet::bounds(const Box& box) const {
  Box found{box.end, box.begin};
  box.each_row([&](Index z, Index y) {
    const uint8_t* flags = row(z, y);
    const void* first = std::memchr(flags + box.begin[2], 1, box.extent(2));
    if (!first) return;
    Index end = box.end[2];
    while (!flags[end - 1]) --end;
    const Shape low{z, y, static_cast<const uint8_t*>(first) - flags}, high{z + 1, y + 1, end};
    for (int axis = 0; axis < 3; ++axis) {
      found.begin[axis] = std::min(found.begin[axis], low[axis]);
      found.end[axis] = std::max(found.end[axis], high[axis]);
    }
  });
  return found;
}

}  // namespace tv::joint
