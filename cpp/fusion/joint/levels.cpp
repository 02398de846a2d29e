#include "fusion/joint/levels.hpp"

#include <cmath>
#include <functional>
#include <limits>

#include "base/segments.hpp"
#include "fusion/row_reader.hpp"

namespace tv::joint {
namespace {

constexpr Index enough_samples = 2048, max_sample_step = 31;
// One value in this many is clipped at each end, so that hot pixels cannot set the scale.
constexpr Index outlier_rarity = 100;
constexpr double max_level = 1023;
constexpr double deviations_to_limit = 8;

using Samples = std::vector<std::vector<double>>;  // by image

// The finite values at the pixels whose coordinates add up to a multiple of a step, which are the
// same ones in any memory order.
std::vector<Samples> sample(const Ensemble& images, const PixelSet& pixels, int threads) {
  const Index step = std::clamp<Index>(pixels.size() / enough_samples, 1, max_sample_step);
  const Shape& shape = images.shape;
  const int max_length = int(std::min<Index>(shape[2], cached_length(images)));
  std::vector<Samples> parts(threads, Samples(images.size()));
  constexpr Index rows_per_task = 256;
  const Index rows = shape[0] * shape[1];
  parallel_for(divide_up(rows, rows_per_task), threads, [&](Index task, int thread) {
    RowReader reader(images, max_length);
    for (Index row = task * rows_per_task; row < std::min(rows, (task + 1) * rows_per_task);
         ++row) {
      const Index z = row / shape[1], y = row % shape[1];
      const uint8_t* flags = pixels.row(z, y);
      Segment loaded{z, y, 0, 0};
      const void* const* values = nullptr;
      for (Index x = (step - (z + y) % step) % step; x < shape[2]; x += step) {
        if (!flags[x]) continue;
        if (x >= loaded.x + loaded.length) {
          checkpoint();
          loaded.x = x, loaded.length = int(std::min<Index>(max_length, shape[2] - x));
          values = reader.read(loaded);
        }
        for (int k = 0; k < images.size(); ++k) {
          const double value = static_cast<const double*>(values[k])[x - loaded.x];
          if (std::isfinite(value)) parts[thread][k].push_back(value);
        }
      }
    }
  });
  return parts;
}

// The range without outliers, or with them where nothing else varies.
std::pair<double, double> usual_range(std::vector<double>& values) {
  const Index outliers = Index(values.size()) / outlier_rarity;
  const auto first_usual = [&](auto order) {
    std::partial_sort(values.begin(), values.begin() + outliers + 1, values.end(), order);
    return values[outliers];
  };
  const double low = first_usual(std::less()), high = first_usual(std::greater());
  if (low < high) return {low, high};
  const auto [least, greatest] = std::minmax_element(values.begin(), values.end());
  return {*least, *greatest};
}

LevelScale scale_of(std::vector<double>& values, double limit) {
  const LevelScale flat{0, std::numeric_limits<double>::infinity(), limit};
  if (values.empty()) return flat;
  const auto [low, high] = usual_range(values);
  const double span = high - low;
  if (span == 0 || std::isinf(span)) return flat;
  // Moments are summed in integers, so that the order of the samples cannot matter.
  constexpr double steps = 4096;
  int64_t sum = 0, squares = 0;
  for (const double value : values) {
    const auto whole = int64_t((std::clamp(value, low, high) - low) / span * steps);
    sum += whole, squares += whole * whole;
  }
  const double count = double(values.size()), mean = double(sum) / count;
  const double deviation = std::sqrt(double(squares) / count - mean * mean);
  return {low + mean / steps * span, deviation / steps * span * (deviations_to_limit / limit),
          limit};
}

}  // namespace

std::vector<LevelScale> level_scales(const Ensemble& images, const PixelSet& pixels,
                                     const Geometry& geometry, int threads) {
  const double largest_difference = std::sqrt(double(INT32_MAX) / geometry.layout.size);
  const double limit = std::min(max_level, std::floor(largest_difference / 2));
  threads = threads_worth_starting(images.bytes(), threads);
  const std::vector<Samples> parts = sample(images, pixels, threads);
  std::vector<LevelScale> scales(images.size());
  parallel_for(images.size(), threads, [&](Index k, int) {
    std::vector<double> values;
    for (const Samples& part : parts) values.insert(values.end(), part[k].begin(), part[k].end());
    scales[k] = scale_of(values, limit);
  });
  return scales;
}

}  // namespace tv::joint
