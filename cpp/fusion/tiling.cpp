#include "fusion/tiling.hpp"

#include <algorithm>
#include <cmath>

namespace tv {
namespace {

// Long rows stream from memory so much better that the columns may fill a second-level cache.
constexpr Index column_bytes = 1100 << 10;
constexpr double plane_bytes = 10 << 20;
// For one thread in 2D, where only very tall windows come near it, and for all together in 3D.
constexpr double slice_budget = 96 << 20, volume_budget = 200 << 20;
constexpr double greedy_budget = 2048.0 * (1 << 20);

}  // namespace

Tiling::Tiling(Shape shape, Shape radius, Index cell_bytes, Index pixel_bytes, int threads)
    : shape_(shape), radius_(radius), counts_{1, 1, 1} {
  const bool deep = radius[0] > 0;
  const double budget = deep ? volume_budget / threads : slice_budget;
  const auto cut = [&](int axis, Index reach, Index halos) {
    const Index core = std::max({reach - 2 * radius[axis], halos * radius[axis], Index{32}});
    counts_[axis] = divide_up(shape[axis], core);
  };
  if (deep) {
    // The plane of cells, and the rows behind it.
    const double depth = double(std::min(2 * radius[0] + 1, shape[0]));
    const double area =
        std::min(plane_bytes / cell_bytes, budget / (cell_bytes + depth * pixel_bytes));
    cut(2, Index(3 * std::sqrt(area)), 6);
    cut(1, Index(area / max_reach(2)), 4);
  } else {
    // Many members get long rows all the same, or their blocks would be mostly padding.
    const Index least = std::min<Index>(512, (32 << 20) / cell_bytes);
    cut(2, std::clamp<Index>(column_bytes / cell_bytes, least, 4096), 12);
  }

  // More cuts feed the threads: several tiles each while halos stay thin, and at least one.
  const auto halo_share = [&](int axis) {
    const Index core = shape[axis] / (counts_[axis] + 1);
    const Index least = axis == 2 ? 256 : axis == 1 ? 16 : 1;
    return core < least ? 1e9 : double(2 * radius[axis] + least) / core;
  };
  while (threads > 1 && size() < 8 * threads) {
    const int axis =
        std::min({0, 1, 2}, [&](int a, int b) { return halo_share(a) < halo_share(b); });
    const bool uneven = size() % threads != 0 && size() < 3 * threads;
    if (halo_share(axis) > (size() < threads ? 8 : uneven ? 0.5 : 0.12)) break;
    ++counts_[axis];
  }

  const double line = double(max_reach(2)), rows = double(max_reach(1));
  const double sums = line * (deep ? rows + 1 : 1) * cell_bytes;
  const double window_rows =
      deep ? rows * std::min(2 * radius[0] + 1, max_reach(0)) : std::min(2.0 * radius[1] + 1, rows);
  keeps_rows_ = window_rows * line * pixel_bytes <= std::max(budget - (deep ? sums : 0), 0.0);
  threads_ = int(std::clamp(greedy_budget / sums, 1.0, double(threads)));
}

Index Tiling::max_reach(int axis) const {
  return std::min(shape_[axis], divide_up(shape_[axis], counts_[axis]) + 2 * radius_[axis]);
}

Tile Tiling::operator[](Index number) const {
  Tile tile;
  for (int axis = 2; axis >= 0; --axis) {
    const Index at = number % counts_[axis], extent = shape_[axis];
    const Range core{at * extent / counts_[axis], (at + 1) * extent / counts_[axis]};
    tile.core[axis] = core;
    tile.reach[axis] = {std::max<Index>(core.begin - radius_[axis], 0),
                        std::min(core.end + radius_[axis], extent)};
    number /= counts_[axis];
  }
  return tile;
}

}  // namespace tv
