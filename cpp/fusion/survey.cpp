#include "fusion/survey.hpp"

#include <limits>
#include <numeric>

#include "base/segments.hpp"
#include "fusion/row_reader.hpp"

namespace tv {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr ValueRange no_values{infinity, infinity, -infinity, false, false};

Ensemble as_doubles(Ensemble ensemble) {
  ensemble.dtype = Dtype::f64;
  ensemble.on.assign(ensemble.size(), 1);
  return ensemble;
}

// Visits up to `count` segments, in an order that covers the image evenly wherever it stops.
template <class Visit>
void visit_scattered(const Segments& segments, Index count, Visit visit) {
  const Index size = segments.size();
  Index step = Index(size * 0.6180339887);
  while (size > 0 && std::gcd(step, size) != 1) ++step;
  for (Index i = 0, at = size / 2; i < std::min(count, size); ++i, at = (at + step) % size) {
    if (!visit(segments[at])) return;
  }
}

struct Surveyor {
  Surveyor(const Ensemble& ensemble, int max_length)
      : classes(ensemble.classes),
        reader(ensemble, max_length),
        ranges(ensemble.size(), no_values) {}

  bool operator()(const Segment& segment) {
    const void* const* rows = reader.read(segment);
    for (size_t row = 0; row < ranges.size() * classes; ++row) {
      convert_kernels().extend_range(static_cast<const double*>(rows[row]), segment.length,
                                     ranges[row / classes]);
    }
    return true;
  }

  int classes;
  RowReader reader;
  std::vector<ValueRange> ranges;
};

}  // namespace

std::vector<ValueRange> survey(const Ensemble& members, bool sample, int threads) {
  const Ensemble ensemble = as_doubles(members);
  const Segments segments(ensemble.shape, ensemble.members, sample ? 128 : cached_length(ensemble));
  Surveyor all(ensemble, segments.max_length());
  if (sample) {
    visit_scattered(segments, std::clamp<Index>(segments.size() / 64, 4, 96), std::ref(all));
    return all.ranges;
  }
  const auto surveyors = segments.visit(threads_worth_starting(ensemble.bytes(), threads), [&] {
    return std::make_unique<Surveyor>(ensemble, segments.max_length());
  });
  for (const auto& surveyor : surveyors) {
    for (int k = 0; k < ensemble.size(); ++k) {
      const ValueRange a = all.ranges[k], b = surveyor->ranges[k];
      all.ranges[k] = {std::min(a.least, b.least), std::min(a.least_positive, b.least_positive),
                       std::max(a.greatest, b.greatest), a.has_nan || b.has_nan,
                       a.has_fraction || b.has_fraction};
    }
  }
  return all.ranges;
}

std::vector<double> sample_shared_foreground(const Ensemble& members, Index limit) {
  constexpr int length = 128, per_segment = 8;
  const Ensemble ensemble = as_doubles(members);
  const Segments segments(ensemble.shape, ensemble.members, length);
  RowReader reader(ensemble, segments.max_length());
  const int n = ensemble.size();
  // In a small image every shared pixel is needed; in a large one, variety.
  const int spacing = pixel_count(ensemble.shape) > 4 * limit ? length / per_segment : 1;
  std::vector<double> values;
  visit_scattered(segments, std::max<Index>(2048, segments.size() / 32), [&](Segment segment) {
    checkpoint();
    const auto* rows = reinterpret_cast<const double* const*>(reader.read(segment));
    double holders[length] = {};
    for (int k = 0; k < n; ++k) {
      const double* row = rows[k * ensemble.classes];
      for (int x = 0; x < segment.length; ++x) holders[x] += row[x] != 0 ? 1.0 : 0.0;
    }
    for (int x = 0; x < segment.length; x += holders[x] > 1 ? spacing : 1) {
      for (int k = 0; holders[x] > 1 && k < n; ++k) values.push_back(rows[k * ensemble.classes][x]);
    }
    return Index(values.size()) < limit * n;
  });
  return values;
}

}  // namespace tv
