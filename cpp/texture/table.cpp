#include "texture/table.hpp"

#include <functional>
#include <numeric>

#include "base/parallel.hpp"
#include "simd/texture_kernels.hpp"

namespace tv {
namespace {

constexpr int max_rounds = 30, draws_per_centre = 3;

float squared_length(const float* row, ptrdiff_t width) {
  return std::inner_product(row, row + width, row, 0.f);
}

// Draws each centre far from those before it, and keeps the best of a few draws.
Table spread_out(Rows points, int count, const double* draws) {
  std::vector<float> lengths(points.count);
  for (ptrdiff_t i = 0; i < points.count; ++i) lengths[i] = squared_length(points[i], points.width);
  std::vector<float> gaps(points.count, 4 * *std::max_element(lengths.begin(), lengths.end()));
  std::vector<double> odds(points.count);
  Table centres(count, points.width);
  for (int centre = 0; centre < count; ++centre, checkpoint()) {
    double total = 0;
    for (ptrdiff_t i = 0; i < points.count; ++i) odds[i] = total += gaps[i];
    Table drawn(centre ? draws_per_centre : 1, points.width);
    float drawn_lengths[draws_per_centre];
    for (ptrdiff_t k = 0; k < drawn.count; ++k) {
      const auto at = std::lower_bound(odds.begin(), odds.end() - 1, *draws++ * total);
      std::copy_n(points[at - odds.begin()], points.width, drawn[k]);
      drawn_lengths[k] = lengths[at - odds.begin()];
    }
    Table left = products(points, drawn);
    double totals[draws_per_centre] = {};
    for (ptrdiff_t i = 0; i < points.count; ++i) {
      for (ptrdiff_t k = 0; k < drawn.count; ++k) {
        const float gap = drawn_lengths[k] - 2 * left[i][k] + lengths[i];
        totals[k] += left[i][k] = std::min(std::max(gap, 0.f), gaps[i]);
      }
    }
    const ptrdiff_t best = std::min_element(totals, totals + drawn.count) - totals;
    for (ptrdiff_t i = 0; i < points.count; ++i) gaps[i] = left[i][best];
    std::copy_n(drawn[best], points.width, centres[centre]);
  }
  return centres;
}

}  // namespace

std::vector<ptrdiff_t> Division::sizes() const {
  std::vector<ptrdiff_t> sizes(count);
  for (const int label : labels) ++sizes[label];
  return sizes;
}

Table products(Rows rows, Rows others) {
  Table result(rows.count, others.count);
  for (ptrdiff_t first = 0; first < others.count; first += model_lanes) {
    const ptrdiff_t lanes = std::min<ptrdiff_t>(model_lanes, others.count - first);
    Table weights(rows.width, model_lanes);
    for (ptrdiff_t lane = 0; lane < lanes; ++lane) {
      for (ptrdiff_t k = 0; k < rows.width; ++k) weights[k][lane] = others[first + lane][k];
    }
    texture_kernels().weigh_rows(rows.data, rows.count, rows.width, weights[0], int(lanes),
                                 result[0] + first, result.width);
  }
  return result;
}

Table class_means(Rows rows, const Division& division) {
  Table means(division.count, rows.width);
  texture_kernels().add_rows(rows.data, rows.count, rows.width, division.labels.data(), means[0]);
  const auto sizes = division.sizes();
  for (int label = 0; label < division.count; ++label) {
    const auto size = float(std::max<ptrdiff_t>(sizes[label], 1));
    for (ptrdiff_t k = 0; k < rows.width; ++k) means[label][k] /= size;
  }
  return means;
}

Division largest_columns(Rows rows) {
  Division division{std::vector<int>(rows.count), int(rows.width)};
  for (ptrdiff_t i = 0; i < rows.count; ++i) {
    division.labels[i] = int(std::max_element(rows[i], rows[i] + rows.width) - rows[i]);
  }
  return division;
}

Division nearest(Rows points, Rows centres) {
  std::vector<float> halves(centres.count);
  for (ptrdiff_t k = 0; k < centres.count; ++k) {
    halves[k] = squared_length(centres[k], centres.width) / 2;
  }
  Table closeness = products(points, centres);
  for (ptrdiff_t i = 0; i < points.count; ++i) {
    for (ptrdiff_t k = 0; k < centres.count; ++k) closeness[i][k] -= halves[k];
  }
  return largest_columns(closeness);
}

Table kmeans(Rows points, int count, const double* draws) {
  Table centres = spread_out(points, count, draws);
  std::vector<int> before(points.count, -1);
  for (int round = 0; round < max_rounds; ++round, checkpoint()) {
    const Division division = nearest(points, centres);
    const ptrdiff_t moved =
        std::inner_product(before.begin(), before.end(), division.labels.begin(), ptrdiff_t{0},
                           std::plus(), std::not_equal_to());
    if (moved <= points.count / 500) break;
    const Table means = class_means(points, division);
    const auto sizes = division.sizes();
    for (int k = 0; k < count; ++k) {
      if (sizes[k]) std::copy_n(means[k], points.width, centres[k]);
    }
    before = division.labels;
  }
  return centres;
}

}  // namespace tv
