#include "fusion/joint/geometry.hpp"

#include <algorithm>
#include <numeric>

namespace tv::joint {

Box Box::grown(const Shape& by) const {
  Box box = *this;
  for (int axis = 0; axis < 3; ++axis) box.begin[axis] -= by[axis], box.end[axis] += by[axis];
  return box;
}

Box Box::inside(const Box& other) const {
  Box box;
  for (int axis = 0; axis < 3; ++axis) {
    box.begin[axis] = std::max(begin[axis], other.begin[axis]);
    box.end[axis] = std::min(end[axis], other.end[axis]);
  }
  return box;
}

Geometry::Geometry(Shape image_shape, Shape patch, Shape search, Shape axis_order, int threads)
    : shape(image_shape) {
  for (int axis = 0; axis < 3; ++axis) {
    patch_radius[axis] = std::min(patch[axis], shape[axis] - 1);
    search_radius[axis] = std::min(search[axis], shape[axis] - 1);
  }
  cut_tiles(threads);
  Shape window, patch_shape;
  for (int axis = 0; axis < 3; ++axis) {
    window[axis] = tile_shape[axis] + 2 * (patch_radius[axis] + search_radius[axis]);
    patch_shape[axis] = 2 * patch_radius[axis] + 1;
  }
  window[2] = round_up(window[2], lanes);
  layout = {int(window[1] * window[2]), int(window[2]),      int(patch_shape[0]),
            int(patch_shape[1]),        int(patch_shape[2]), int(pixel_count(patch_shape))};
  window_size = round_up(pixel_count(window), chunk) + chunk;
  rank_offsets(axis_order);
}

void Geometry::cut_tiles(int threads) {
  // Larger tiles spend less on halos, but their planes leave the first cache.
  Shape wanted = shape[0] > 1 ? Shape{16, 24, 24} : Shape{1, 48, 56};
  // With its halo, a row fills whole blocks.
  wanted[2] = round_up(wanted[2] + 2 * patch_radius[2], lanes) - 2 * patch_radius[2];
  const auto cut = [&] {
    for (int axis = 0; axis < 3; ++axis) {
      tile_shape[axis] = std::min(wanted[axis], shape[axis]);
      tile_counts_[axis] = divide_up(shape[axis], tile_shape[axis]);
    }
  };
  cut();
  // Tiles differ in work, so each thread needs some.
  for (int axis : {1, 0}) {
    if (threads == 1 || tiles() >= 4 * threads) break;
    wanted[axis] = divide_up(wanted[axis], 2);
    cut();
  }
}

void Geometry::rank_offsets(Shape axis_order) {
  struct Offset {
    Index squared_length;
    Shape in_callers_order;
    int32_t shift;
  };
  std::vector<Offset> offsets;
  const auto [depth, height, width] = search_radius;
  for (Index z = -depth; z <= depth; ++z) {
    for (Index y = -height; y <= height; ++y) {
      for (Index x = -width; x <= width; ++x) {
        Shape ordered{};
        ordered[axis_order[0]] = z, ordered[axis_order[1]] = y, ordered[axis_order[2]] = x;
        offsets.push_back(
            {z * z + y * y + x * x, ordered, place(z + depth, y + height, x + width)});
      }
    }
  }
  std::vector<int32_t> by_rank(offsets.size());
  std::iota(by_rank.begin(), by_rank.end(), 0);
  std::sort(by_rank.begin(), by_rank.end(), [&](int32_t i, int32_t j) {
    const Offset &a = offsets[i], &b = offsets[j];
    if (a.squared_length != b.squared_length) return a.squared_length < b.squared_length;
    return a.in_callers_order < b.in_callers_order;
  });
  ranks.resize(offsets.size());
  for (const int32_t number : by_rank) {
    ranks[number] = int32_t(shifts.size());
    shifts.push_back(offsets[number].shift);
  }
}

Box Geometry::tile(Index number) const {
  Box box;
  for (int axis = 2; axis >= 0; --axis) {
    box.begin[axis] = number % tile_counts_[axis] * tile_shape[axis];
    box.end[axis] = std::min(box.begin[axis] + tile_shape[axis], shape[axis]);
    number /= tile_counts_[axis];
  }
  return box;
}

std::vector<Index> Geometry::tiles_in(const Box& box) const {
  Box range = box.inside(image());
  for (int axis = 0; axis < 3; ++axis) {
    range.begin[axis] /= tile_shape[axis];
    range.end[axis] = divide_up(range.end[axis], tile_shape[axis]);
  }
  std::vector<Index> numbers;
  range.each_row([&](Index z, Index y) {
    for (Index x = range.begin[2]; x < range.end[2]; ++x) {
      numbers.push_back((z * tile_counts_[1] + y) * tile_counts_[2] + x);
    }
  });
  return numbers;
}

Index Geometry::tile_reach() const {
  Index reach = 0;
  for (int axis = 0; axis < 3; ++axis) {
    reach = reach * tile_counts_[axis] + divide_up(patch_radius[axis], tile_shape[axis]);
  }
  return reach;
}

}  // namespace tv::joint
