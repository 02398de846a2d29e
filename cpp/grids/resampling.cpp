#include "grids/resampling.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "base/parallel.hpp"

namespace tv {
namespace {

constexpr Index kTaskVoxels = 1 << 16;
// Weights that differ by less are tied.
constexpr double kTie = 2e-3;

// The two neighbours of a point along one axis, as offsets, and the weight of the second.
struct Neighbours {
  Index low, high;
  double weight;
  Index stride, last;

  // The first and last of the four voxels round a point between two, or else the nearest voxel.
  std::pair<Index, Index> surroundings() const {
    if (weight < 0.25) return {low, low};
    if (weight > 0.75) return {high, high};
    return {low - stride, high + stride};
  }

  Index clamped(Index offset) const { return std::clamp<Index>(offset, 0, last); }
};

// One row of the target, as it runs through one axis of the source.
struct Track {
  double start, step;
  Index length, stride;

  // Narrows [first, stop) to the part of the row that lies in the source.
  void clip(double& first, double& stop) const {
    const double to_low = -0.5 - start, to_high = double(length) - 0.5 - start;
    if (step != 0) {
      first = std::max(first, std::ceil(std::min(to_low / step, to_high / step)));
      stop = std::min(stop, std::ceil(std::max(to_low / step, to_high / step)));
    } else if (to_low > 0 || to_high <= 0) {
      stop = 0;
    }
  }

  // The outer half of a border voxel has that voxel's value.
  Neighbours at(Index x) const {
    const double place = std::min(std::max(start + double(x) * step, 0.0), double(length - 1));
    const Index low = Index(place);
    const double weight = place - double(low);
    return {low * stride, (low + (weight > 0)) * stride, weight, stride, (length - 1) * stride};
  }
};

template <class T>
struct Cell {
  const T* source;
  Neighbours z, y, x;
  T corners[8];

  Cell(const T* source, Neighbours z, Neighbours y, Neighbours x)
      : source(source), z(z), y(y), x(x) {
    for (int row = 0; row < 4; ++row) {
      const T* values = source + (row & 2 ? z.high : z.low) + (row & 1 ? y.high : y.low);
      corners[2 * row] = values[x.low];
      corners[2 * row + 1] = values[x.high];
    }
  }

  // The weighted mean of number(corner).
  template <class F>
  double mean(F number) const {
    const auto between = [](double a, double b, double weight) { return a + weight * (b - a); };
    const auto row = [&](int k) {
      return between(number(corners[k]), number(corners[k + 1]), x.weight);
    };
    return between(between(row(0), row(2), y.weight), between(row(4), row(6), y.weight), z.weight);
  }
};

// How many more of the voxels round the cell hold `label` than `other`.
template <class T>
int surplus(const T* source, Neighbours z, Neighbours y, Neighbours x, T label, T other) {
  const auto [z_first, z_last] = z.surroundings();
  const auto [y_first, y_last] = y.surroundings();
  const auto [x_first, x_last] = x.surroundings();
  int count = 0;
  for (Index plane = z_first; plane <= z_last; plane += z.stride) {
    for (Index row = y_first; row <= y_last; row += y.stride) {
      for (Index column = x_first; column <= x_last; ++column) {
        const T value = source[z.clamped(plane) + y.clamped(row) + x.clamped(column)];
        count += (value == label) - (value == other);
      }
    }
  }
  return count;
}

template <class T>
T heaviest_label(const Cell<T>& cell) {
  T best = cell.corners[0], differences = 0;
  for (T label : cell.corners) differences |= T(label ^ best);
  if (!differences) return best;
  double most = 0, unclaimed = 1;
  for (const T* label = cell.corners; label != cell.corners + 8; ++label) {
    if (std::find(cell.corners, label, *label) != label) continue;
    const double weight = cell.mean([&](T corner) { return double(corner == *label); });
    const bool is_tied = most > kTie && std::abs(weight - most) < kTie;
    const int thicker = is_tied ? surplus(cell.source, cell.z, cell.y, cell.x, *label, best) : 0;
    if (thicker ? thicker < 0 : weight > most) {
      most = weight;
      best = *label;
    }
    if ((unclaimed -= weight) < most - kTie) break;
  }
  return best;
}

template <class T>
T mean_value(const Cell<T>& cell) {
  const double mean = cell.mean([](T corner) { return double(corner); });
  return T(std::is_integral_v<T> ? mean + 0.5 : mean);
}

template <class T, T (*value_of)(const Cell<T>&)>
void resample_row(const T* source, const std::array<Track, 3> tracks, T* row, Index length) {
  double first = 0, stop = double(length);
  for (const Track& track : tracks) track.clip(first, stop);
  if (first >= stop) return;
  const auto [z, y, x] = tracks;
  if (z.step == 0 && y.step == 0) {
    const Neighbours along_z = z.at(0), along_y = y.at(0);
    for (Index k = Index(first); k < Index(stop); ++k) {
      row[k] = value_of(Cell<T>(source, along_z, along_y, x.at(k)));
    }
  } else {
    for (Index k = Index(first); k < Index(stop); ++k) {
      row[k] = value_of(Cell<T>(source, z.at(k), y.at(k), x.at(k)));
    }
  }
}

template <class T, T (*value_of)(const Cell<T>&)>
void resample(const Volume& source, const Volume& target, const Mapping& mapping, int threads) {
  const Shape strides{source.shape[1] * source.shape[2], source.shape[2], 1};
  const Index rows = target.shape[0] * target.shape[1], length = target.shape[2];
  const Index per_task = divide_up(kTaskVoxels, length);
  parallel_for(divide_up(rows, per_task), threads, [&](Index task, int) {
    checkpoint();
    for (Index row = task * per_task; row < std::min((task + 1) * per_task, rows); ++row) {
      const double z = double(row / target.shape[1]), y = double(row % target.shape[1]);
      std::array<Track, 3> tracks;
      for (int axis = 0; axis < 3; ++axis) {
        const auto& [per_z, per_y, per_x, origin] = mapping[axis];
        tracks[axis] = {origin + z * per_z + y * per_y, per_x, source.shape[axis], strides[axis]};
      }
      resample_row<T, value_of>(static_cast<const T*>(source.data), tracks,
                                static_cast<T*>(target.data) + row * length, length);
    }
  });
}

}  // namespace

void resample_labels(const Volume& source, const Volume& target, Dtype dtype,
                     const Mapping& mapping, int threads) {
  with_bits(dtype, [&](auto zero) {
    using T = decltype(zero);
    resample<T, heaviest_label<T>>(source, target, mapping, threads);
  });
}

void resample_linear(const Volume& source, const Volume& target, Dtype dtype,
                     const Mapping& mapping, int threads) {
  with_probability(dtype, [&](auto zero) {
    using T = decltype(zero);
    resample<T, mean_value<T>>(source, target, mapping, threads);
  });
}

}  // namespace tv
