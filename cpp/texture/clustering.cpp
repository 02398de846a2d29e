#include "texture/clustering.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "base/parallel.hpp"

namespace tv {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// [class][class]: how many patch sides they share.
Table contacts_of(Neighbours neighbours, const Division& division) {
  Table contacts(division.count, division.count);
  for (ptrdiff_t axis = 0; axis < neighbours.axes; ++axis) {
    for (ptrdiff_t patch = 0; patch < neighbours.patches; ++patch) {
      const int one = division.labels[patch],
                other = division.labels[neighbours.after(axis)[patch]];
      if (one != other) contacts[other][one] = ++contacts[one][other];
    }
  }
  return contacts;
}

Division without_empty_classes(Division division) {
  std::vector<int> numbers;
  int used = 0;
  for (const ptrdiff_t size : division.sizes()) numbers.push_back(size ? used++ : 0);
  for (int& label : division.labels) label = numbers[label];
  division.count = used;
  return division;
}

// The sums from which a cluster's mean, and its spread in any direction, follow.
class Moments {
 public:
  explicit Moments(ptrdiff_t width) : width_(width), sums_(width), squares_(width * width) {}

  double size() const { return size_; }
  double mean(ptrdiff_t axis) const { return sums_[axis] / size_; }

  void add(const float* point) {
    ++size_;
    for (ptrdiff_t i = 0; i < width_; ++i) {
      const double value = point[i];
      sums_[i] += value;
      for (ptrdiff_t k = 0; k < width_; ++k) squares_[i * width_ + k] += value * point[k];
    }
  }

  void add(const Moments& other) {
    size_ += other.size_;
    for (size_t i = 0; i < sums_.size(); ++i) sums_[i] += other.sums_[i];
    for (size_t i = 0; i < squares_.size(); ++i) squares_[i] += other.squares_[i];
  }

  double variance_along(const std::vector<double>& direction) const {
    const auto along = [&](const double* row) {
      return std::inner_product(direction.begin(), direction.end(), row, 0.) / size_;
    };
    double square = 0;
    for (ptrdiff_t i = 0; i < width_; ++i) square += direction[i] * along(&squares_[i * width_]);
    return square - along(sums_.data()) * along(sums_.data());
  }

  // The gap between two clusters in their own spread along the line between them. It stays small
  // for two parts of one uneven texture, however far apart their means lie.
  double separation(const Moments& other) const {
    std::vector<double> gap(width_);
    for (ptrdiff_t axis = 0; axis < width_; ++axis) gap[axis] = other.mean(axis) - mean(axis);
    const double length = std::inner_product(gap.begin(), gap.end(), gap.begin(), 0.);
    const double spread = std::max(variance_along(gap) + other.variance_along(gap), 0.);
    return length * length / (spread + 0.04 * length + 1e-12);
  }

 private:
  ptrdiff_t width_;
  double size_ = 0;
  std::vector<double> sums_, squares_;
};

// How much of a class's resemblance its members account for. Texture predicts a true class
// everywhere, but a cut through a gradient only far from the cut.
double explained(const Table& predicted, const Division& division, int label, double share) {
  double sum = 0, squares = 0, own = 0;
  for (ptrdiff_t patch = 0; patch < predicted.count; ++patch) {
    const double value = predicted[patch][label];
    sum += value;
    squares += value * value;
    own += division.labels[patch] == label ? value : 0;
  }
  const auto patches = double(predicted.count);
  const double mean = sum / patches, covariance = own / patches - mean * share;
  return covariance * covariance / (share * (squares / patches - mean * mean) + 1e-9);
}

double distance(const float* one, const float* other, ptrdiff_t width) {
  double squares = 0;
  for (ptrdiff_t k = 0; k < width; ++k) squares += (one[k] - other[k]) * (one[k] - other[k]);
  return std::sqrt(std::max(squares, 1e-4));
}

}  // namespace

Table pooled(Rows rows, Neighbours neighbours, float centre) {
  Table result(rows.count, rows.width), earlier(rows.count, rows.width);
  for (ptrdiff_t axis = 0; axis < neighbours.axes; ++axis) {
    std::swap(result, earlier);
    if (axis > 0) rows = earlier;
    for (ptrdiff_t patch = 0; patch < rows.count; ++patch) {
      const float *before = rows[neighbours.before(axis)[patch]], *own = rows[patch];
      const float* after = rows[neighbours.after(axis)[patch]];
      float* __restrict out = result[patch];
      for (ptrdiff_t k = 0; k < rows.width; ++k) {
        out[k] = (before[k] + after[k] + centre * own[k]) / (centre + 2);
      }
    }
  }
  return result;
}

Division split(Rows coordinates, Neighbours neighbours, int count, const double* draws) {
  const Table points = pooled(coordinates, neighbours, 1);
  // Pooling makes neighbours alike, so a third of the patches is enough to place the centres.
  const ptrdiff_t step = points.count >= 40 * count ? 3 : 1;
  Table sample(divide_up(points.count, step), points.width);
  for (ptrdiff_t i = 0; i < sample.count; ++i)
    std::copy_n(points[i * step], points.width, sample[i]);
  return nearest(points, kmeans(sample, int(std::min<ptrdiff_t>(count, sample.count)), draws));
}

Division merge(Rows coordinates, Neighbours neighbours, Division division, int count) {
  division = without_empty_classes(std::move(division));
  const int clusters = division.count;
  if (clusters <= count) return division;
  std::vector<Moments> moments(clusters, Moments(coordinates.width));
  for (ptrdiff_t patch = 0; patch < coordinates.count; ++patch) {
    moments[division.labels[patch]].add(coordinates[patch]);
  }
  Table contacts = contacts_of(neighbours, division);
  std::vector<int> owners(clusters);
  std::iota(owners.begin(), owners.end(), 0);
  std::vector<double> costs(clusters * clusters, infinity);
  const auto cost = [&](int one, int other) -> double& {
    return costs[std::min(one, other) * clusters + std::max(one, other)];
  };
  const auto price = [&](int one, int other) {
    const Moments &a = moments[one], &b = moments[other];
    const double bulk = std::sqrt(a.size() * b.size() / (a.size() + b.size()));
    cost(one, other) = std::log1p(a.separation(b)) * bulk / (1 + 0.5 * contacts[one][other] / bulk);
  };
  for (int one = 0; one < clusters; ++one, checkpoint()) {
    for (int other = 0; other < one; ++other) price(one, other);
  }
  for (int left = clusters; left > count; --left, checkpoint()) {
    const auto cheapest = int(std::min_element(costs.begin(), costs.end()) - costs.begin());
    const int kept = cheapest / clusters, gone = cheapest % clusters;
    moments[kept].add(moments[gone]);
    std::replace(owners.begin(), owners.end(), gone, kept);
    for (int other = 0; other < clusters; ++other) {
      contacts[other][kept] = contacts[kept][other] += contacts[gone][other];
      cost(gone, other) = infinity;
      if (owners[other] == other && other != kept) price(kept, other);
    }
  }
  for (int& label : division.labels) label = owners[label];
  return without_empty_classes(std::move(division));
}

Table resemblance(Rows axes, Neighbours neighbours, const Division& division) {
  std::vector<float> shares;
  for (const ptrdiff_t size : division.sizes()) shares.push_back(float(size) / float(axes.count));
  Table fit = products(axes, class_means(axes, division));
  for (ptrdiff_t patch = 0; patch < fit.count; ++patch) {
    float* row = fit[patch];
    for (int label = 0; label < division.count; ++label) {
      row[label] = std::min(std::max(shares[label] * (row[label] + 1), 0.f), 1.f);
    }
  }
  return pooled(fit, neighbours, 2);
}

Division polish(Rows axes, Neighbours neighbours, Division division) {
  for (int round = 0; round < 2; ++round) {
    Division moved = largest_columns(resemblance(axes, neighbours, division));
    const auto sizes = moved.sizes();
    if (moved.labels == division.labels || std::count(sizes.begin(), sizes.end(), 0)) break;
    division = std::move(moved);
  }
  return division;
}

// The weights were chosen on mosaics of photographed textures.
double merit(Rows points, Rows axes, Neighbours neighbours, const Division& division) {
  const auto sizes = division.sizes();
  if (std::count(sizes.begin(), sizes.end(), 0)) return -infinity;
  const Table predicted = resemblance(axes, neighbours, division);
  const Table means = class_means(points, division), contacts = contacts_of(neighbours, division);
  const auto sides = double(2 * neighbours.axes * neighbours.patches);
  double total = 0;
  for (int label = 0; label < division.count; ++label) {
    const double share = double(sizes[label]) / double(neighbours.patches);
    double border = 0, faint_border = 0, least_gap = division.count > 1 ? infinity : 1;
    for (int other = 0; other < division.count; ++other) {
      if (other == label) continue;
      const double gap = distance(means[label], means[other], means.width);
      border += contacts[label][other] / sides;
      faint_border += contacts[label][other] / sides / gap;
      least_gap = std::min(least_gap, gap);
    }
    total += explained(predicted, division, label, share) - 3 * border / share -
             division.count * faint_border + 0.08 * std::log(least_gap) -
             0.5 * share * std::log(share);
  }
  return total;
}

}  // namespace tv
