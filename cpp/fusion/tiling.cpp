#include "fusion/tiling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tv {
namespace {

// Long rows stream from memory so much better that the columns may fill a second-level cache.
constexpr Index column_bytes = 1100 << 10;
constexpr double plane_bytes = 10 << 20;
// For one thread in 2D, where only very tall windows come near it, and for all together in 3D.
constexpr double slice_budget = 96 << 20, volume_budget = 200 << 20;
constexpr double greedy_budget = 2048.0 * (1 << 20);

// Halves a tile again and again.
class Splitter {
 public:
  Splitter(const Tile& whole, Shape radius, RowCosts costs, Index most_rows)
      : whole_(whole), radius_(radius), costs_(costs), most_rows_(most_rows) {}

  void split(Tile tile, int parts, std::vector<Tile>& tiles) const {
    std::vector<Index> totals[2] = {std::vector<Index>(tile.core[0].size()),
                                    std::vector<Index>(tile.core[1].size())};
    add_costs(tile, totals[0].data(), totals[1].data());
    for (int axis : {0, 1}) {
      if (!trim(tile, axis, totals[axis])) return;
    }
    const Index depth = tile.core[0].size(), height = tile.core[1].size();
    const bool is_too_tall = height > most_rows_;
    if ((parts == 1 && !is_too_tall) || depth * height == 1) return tiles.push_back(tile);

    const bool is_deep =
        height == 1 || (depth > 1 && depth * (2 * radius_[1] + 1) >= height * (2 * radius_[0] + 1));
    const int axis = is_deep && !is_too_tall ? 0 : 1, first_parts = std::max(parts / 2, 1);
    const Range range = tile.core[axis];
    const Index middle = range.begin + place_of(totals[axis], first_parts, std::max(parts, 2));
    split(tile.cut(axis, {range.begin, middle}, radius_[axis]), first_parts, tiles);
    split(tile.cut(axis, {middle, range.end}, radius_[axis]), std::max(parts - first_parts, 1),
          tiles);
  }

 private:
  void add_costs(const Tile& tile, Index* by_slice, Index* by_row) const {
    for (Index z = tile.core[0].begin; z < tile.core[0].end; ++z) {
      const int32_t* costs = costs_.first + (z - whole_.core[0].begin) * costs_.slice_stride +
                             (tile.core[1].begin - whole_.core[1].begin);
      Index total = 0;
      for (Index y = 0, rows = tile.core[1].size(); y < rows; ++y) {
        total += costs[y], by_row[y] += costs[y];
      }
      *by_slice++ = total;
    }
  }

  // Drops the ends that have no cost. False if nothing is left.
  bool trim(Tile& tile, int axis, std::vector<Index>& totals) const {
    while (!totals.empty() && totals.back() == 0) totals.pop_back();
    if (totals.empty()) return false;
    const auto first = std::find_if(totals.begin(), totals.end(), [](Index cost) { return cost; });
    const Index start = tile.core[axis].begin;
    tile = tile.cut(axis, {start + (first - totals.begin()), start + Index(totals.size())},
                    radius_[axis]);
    totals.erase(totals.begin(), first);
    return true;
  }

  // The inner place before which the costs come nearest to `some` of `parts`.
  static Index place_of(const std::vector<Index>& totals, int some, int parts) {
    const Index wanted = std::accumulate(totals.begin(), totals.end(), Index{0}) * some / parts;
    Index place = 1;
    for (Index sum = totals[0]; place + 1 < Index(totals.size()); sum += totals[place++]) {
      if (sum + totals[place] / 2 >= wanted) break;
    }
    return place;
  }

  const Tile& whole_;
  const Shape radius_;
  const RowCosts costs_;
  const Index most_rows_;
};

}  // namespace

Tiling::Tiling(const Tile& part, Shape radius, Index cell_bytes, Index pixel_bytes, int threads)
    : part_(part),
      radius_(radius),
      counts_{1, 1, 1},
      cell_bytes_(cell_bytes),
      pixel_bytes_(pixel_bytes),
      threads_(threads) {
  const auto cut = [&](int axis, Index reach, Index halos) {
    const Index core = std::max({reach - 2 * radius[axis], halos * radius[axis], Index{32}});
    counts_[axis] = divide_up(part.core[axis].size(), core);
  };
  if (radius[0] > 0) {
    // The plane of cells, and the rows behind it.
    const double depth = double(std::min(2 * radius[0] + 1, part.reach[0].size()));
    const double area =
        std::min(plane_bytes / cell_bytes, budget() / (cell_bytes + depth * pixel_bytes));
    cut(2, Index(3 * std::sqrt(area)), 6);
    cut(1, Index(area / max_reach()[2]), 4);
  } else {
    // Many members get long rows all the same, or their blocks would be mostly padding.
    const Index least = std::min<Index>(512, (32 << 20) / cell_bytes);
    cut(2, std::clamp<Index>(column_bytes / cell_bytes, least, 4096), 12);
  }
}

// Several tiles each while halos stay thin, and at least one.
void Tiling::feed_threads() {
  const auto halo_share = [&](int axis) {
    const Index core = part_.core[axis].size() / (counts_[axis] + 1);
    const Index least = axis == 2 ? 256 : axis == 1 ? 16 : 1;
    return core < least ? 1e9 : double(2 * radius_[axis] + least) / core;
  };
  while (threads_ > 1 && size() < 8 * threads_) {
    const int axis =
        std::min({0, 1, 2}, [&](int a, int b) { return halo_share(a) < halo_share(b); });
    const bool uneven = size() % threads_ != 0 && size() < 3 * threads_;
    if (halo_share(axis) > (size() < threads_ ? 8 : uneven ? 0.5 : 0.12)) break;
    ++counts_[axis];
  }
}

double Tiling::budget() const {
  if (radius_[0] == 0) return slice_budget;
  return (volume_budget - (pixel_bytes_ == 0 ? shared_row_budget : 0)) / threads_;
}

// Of one thread.
double Tiling::sum_bytes() const {
  const Shape reach = max_reach();
  return double(reach[2]) * double(radius_[0] > 0 ? reach[1] + 1 : 1) * double(cell_bytes_);
}

int Tiling::threads() const {
  return int(std::clamp(greedy_budget / sum_bytes(), 1.0, double(threads_)));
}

bool Tiling::keeps_rows() const {
  const Shape reach = max_reach();
  const bool deep = radius_[0] > 0;
  const Index rows = deep ? reach[1] * std::min(2 * radius_[0] + 1, reach[0])
                          : std::min(2 * radius_[1] + 1, reach[1]);
  return double(rows) * double(reach[2]) * double(pixel_bytes_) <=
         std::max(budget() - (deep ? sum_bytes() : 0), 0.0);
}

Shape Tiling::max_reach() const {
  Shape reach;
  for (int axis = 0; axis < 3; ++axis) {
    reach[axis] = std::min(part_.reach[axis].size(), max_core(axis) + 2 * radius_[axis]);
  }
  return reach;
}

double Tiling::reach_share() const {
  double share = 1;
  for (int axis = 0; axis < 3; ++axis) {
    Index total = 0;
    for (Index at = 0; at < counts_[axis]; ++at) {
      total += part_.cut(axis, core(axis, at), radius_[axis]).reach[axis].size();
    }
    share *= double(total) / double(part_.core[axis].size());
  }
  return share;
}

Range Tiling::core(int axis, Index at) const {
  const Range all = part_.core[axis];
  return {all.begin + at * all.size() / counts_[axis],
          all.begin + (at + 1) * all.size() / counts_[axis]};
}

Tile Tiling::operator[](Index number) const {
  Tile tile = part_;
  for (int axis = 2; axis >= 0; number /= counts_[axis--]) {
    tile = tile.cut(axis, core(axis, number % counts_[axis]), radius_[axis]);
  }
  return tile;
}

std::vector<Tile> split_evenly(const Tile& whole, Shape radius, RowCosts costs, int parts,
                               Index most_rows) {
  std::vector<Tile> tiles;
  Splitter(whole, radius, costs, most_rows).split(whole, parts, tiles);
  return tiles;
}

}  // namespace tv
