#include "fusion/probability_scores.hpp"

#include "base/segments.hpp"
#include "fusion/row_reader.hpp"

namespace tv {
namespace {

// Two such rows of doubles stay in the first cache.
constexpr int row_length = 1024;
// The image alone decides on the parts that are summed apart.
constexpr Index most_parts = 64, least_part = 64;

}  // namespace

ProbabilityScores score_probabilities(const Ensemble& pair, int bins, int threads) {
  const Segments segments(pair.shape, pair.arrays(), row_length);
  const Index count = std::clamp<Index>(segments.size() / least_part, 1, most_parts);
  std::vector<ProbabilityScores> parts(count);
  parallel_for(count, threads_worth_starting(pair.bytes() / 4, threads), [&](Index part, int) {
    RowReader reader(pair, segments.max_length());
    ProbabilityScores own{{}, std::vector<double>(bins)};
    for (Index i = segments.size() * part / count; i < segments.size() * (part + 1) / count; ++i) {
      checkpoint();
      const Segment segment = segments[i];
      const auto rows = reinterpret_cast<const double* const*>(reader.read(segment));
      score_kernels().add_rows(rows[0], rows[1], segment.length, own.sums, bins, own.gaps.data());
    }
    parts[part] = std::move(own);
  });
  ProbabilityScores all{{}, std::vector<double>(bins)};
  for (const auto& [sums, gaps] : parts) {
    all.sums.least += sums.least, all.sums.greatest += sums.greatest;
    all.sums.squares += sums.squares;
    for (int bin = 0; bin < bins; ++bin) all.gaps[bin] += gaps[bin];
  }
  return all;
}

}  // namespace tv
