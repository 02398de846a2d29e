#include "fusion/instance_vote.hpp"

#include <cmath>
#include <memory>
#include <utility>

#include "base/segments.hpp"
#include "fusion/seeds.hpp"

namespace tv {
namespace {

// The largest weight. Every number up to 16 divides it, so small whole weights tie as they should.
constexpr int32_t heaviest = 720720;
static_assert(int64_t{heaviest} * max_members < 1 << 30);

constexpr int rows_between_checkpoints = 64;

// The members whose weight is not 0, with whole weights.
struct Electorate {
  Electorate(const Ensemble& all, const std::vector<double>& priors) : ensemble(all) {
    ensemble.members.clear();
    ensemble.on.clear();
    const double largest = *std::max_element(priors.begin(), priors.end());
    for (int k = 0; k < all.size(); ++k) {
      if (priors[k] == 0) continue;
      ensemble.members.push_back(all.members[k]);
      ensemble.on.push_back(all.on[k]);
      weights.push_back(std::max(1, int32_t(std::nearbyint(priors[k] / largest * heaviest))));
    }
  }

  Ensemble ensemble;
  std::vector<int32_t> weights;
};

// For each object and member, at how many of its pixels the member abstains.
std::vector<Index> count_unseen(const Ensemble& ensemble, const ObjectTable& table) {
  if (!ensemble.silence) return {};
  const Index n = ensemble.size();
  std::vector<Index> unseen(table.size() * n);
  const RowSegments segments(ensemble.shape);
  for (const Band& band : table.bands) {
    const Run* run = band.rows.runs.data();
    for (size_t row = 0; row < band.rows.counts.size(); ++row) {
      if (row % (n * rows_between_checkpoints) == 0) checkpoint();
      const Segment segment = segments[band.begin + row / n];
      for (const Run* end = run + band.rows.counts[row]; run < end; ++run) {
        Index* counts = &unseen[band.objects[run->object] * n];
        for (int x = run->begin, start = x; x < run->end; start = x) {
          const uint8_t* speaks = ensemble.silence.at(segment, x);
          while (++x < run->end && ensemble.silence.at(segment, x) == speaks) continue;
          for (Index k = 0; k < n; ++k) counts[k] += speaks[k] ? 0 : x - start;
        }
      }
    }
  }
  return unseen;
}

class BandCounter {
 public:
  BandCounter(const Electorate& electorate, const Seeds& seeds)
      : weights_(electorate.weights),
        silence_(electorate.ensemble.silence),
        seeds_(seeds),
        no_turnouts_(silence_ ? seeds.turnouts.size() : 0),
        segments_(electorate.ensemble.shape),
        stride_(round_up(segments_.max_length(), chunk) + 2 * chunk),
        finder_(segments_.max_length()),
        ballots_(stride_ * electorate.ensemble.size()),
        voting_weights_(electorate.ensemble.size()),
        winners_(stride_),
        runs_(segments_.max_length()) {}

  // Replaces the members' runs by those of the winning seeds.
  void count(Band& band) {
    for (int32_t& object : band.objects) object = seeds_.choices[object];
    const Run* runs = band.rows.runs.data();
    const uint16_t* counts = band.rows.counts.data();
    for (Index number = band.begin; number < band.end; ++number) {
      const int length = segments_[number].length;
      int voters = 0;
      for (const int32_t weight : weights_) {
        const int count = *counts++;
        if (count == 0) continue;
        run_kernels().draw(runs, count, band.objects.data(), length, &ballots_[voters * stride_]);
        voting_weights_[voters++] = weight;
        runs += count;
      }
      fused_.add(runs_.data(), voters > 0 ? find_winners(voters, segments_[number]) : 0);
      if (voters > lanes || number % rows_between_checkpoints == 0) checkpoint();
    }
    band = {band.begin, band.end, fused_, {}};
    fused_.clear();
  }

 private:
  int find_winners(int voters, const Segment& segment) {
    const int length = segment.length;
    run_kernels().count_ballots(ballots_.data(), stride_, voting_weights_.data(), voters,
                                (silence_ ? no_turnouts_ : seeds_.turnouts).data(), length,
                                winners_.data());
    if (silence_) require_half_of_speakers(voters, segment);
    const int count = finder_.find(winners_.data(), Dtype::i32, length, runs_.data());
    for (int i = 0; i < count; ++i) runs_[i].object = winners_[runs_[i].begin];
    return count;
  }

  // The leading seed needs half of those of its voters that speak at the pixel.
  void require_half_of_speakers(int voters, const Segment& segment) {
    const size_t n = weights_.size();
    for (int x = 0; x < segment.length; ++x) {
      const int32_t seed = winners_[x];
      if (seed == 0) continue;
      const uint8_t *speaks = silence_.at(segment, x), *votes = &seeds_.voters[seed * n];
      int32_t tally = 0, turnout = 0;
      for (int k = 0; k < voters; ++k)
        tally += ballots_[k * stride_ + x] == seed ? voting_weights_[k] : 0;
      for (size_t k = 0; k < n; ++k) turnout += (speaks[k] & votes[k]) * weights_[k];
      if (2 * tally < turnout) winners_[x] = 0;
    }
  }

  const std::vector<int32_t>& weights_;
  const Silence& silence_;
  const Seeds& seeds_;
  const std::vector<int32_t> no_turnouts_;
  RowSegments segments_;
  Index stride_;
  RunFinder finder_;
  Buffer<int32_t> ballots_, voting_weights_, winners_;
  Buffer<Run> runs_;
  RunRows fused_;
};

}  // namespace

// Calls visit(segment, runs, count) for each segment of a band that has been counted.
template <class Visit>
void FusedInstances::each_row(const Band& band, Visit visit) const {
  const RowSegments segments(shape_);
  const Run* runs = band.rows.runs.data();
  for (Index number = band.begin; number < band.end; ++number) {
    if (number % rows_between_checkpoints == 0) checkpoint();
    const int count = band.rows.counts[number - band.begin];
    visit(segments[number], runs, count);
    runs += count;
  }
}

FusedInstances::FusedInstances(const Ensemble& ensemble, const std::vector<double>& weights,
                               const Shape& steps, int threads)
    : shape_(ensemble.shape) {
  const Electorate electorate(ensemble, weights);
  threads = threads_worth_starting(electorate.ensemble.bytes(), threads);
  ObjectTable table = find_objects(electorate.ensemble, steps, threads);
  const Seeds seeds =
      choose_seeds(table, count_unseen(ensemble, table), electorate.weights, threads);
  bands_ = std::move(table.bands);
  table = {};

  std::vector<std::unique_ptr<BandCounter>> counters(threads);
  parallel_for(Index(bands_.size()), threads, [&](Index band, int thread) {
    if (!counters[thread]) counters[thread] = std::make_unique<BandCounter>(electorate, seeds);
    counters[thread]->count(bands_[band]);
  });

  labels_.resize(seeds.turnouts.size());
  for (const int32_t seed : order_seeds(Index(labels_.size()), steps)) {
    supports_.push_back(double(seeds.turnouts[seed]) / seeds.electorates[seed]);
    labels_[seed] = int32_t(size());
  }
}

// The seeds that won a pixel, by their first one.
std::vector<int32_t> FusedInstances::order_seeds(Index count, const Shape& steps) const {
  constexpr Index nowhere = PTRDIFF_MAX;
  std::vector<Index> firsts(count, nowhere);
  std::vector<int32_t> seeds;
  for (const Band& band : bands_) {
    each_row(band, [&](const Segment& segment, const Run* runs, int length) {
      for (const Run* run = runs; run != runs + length; ++run) {
        Index& first = firsts[run->object];
        if (first == nowhere) seeds.push_back(run->object);
        first = std::min(first, position_of(segment, *run, steps));
      }
    });
  }
  sort_with_checkpoints(seeds, [&](int32_t a, int32_t b) { return firsts[a] < firsts[b]; });
  return seeds;
}

void FusedInstances::write(const Array& out, int threads) const {
  threads = threads_worth_starting(double(pixel_count(shape_)) * item_size(out.dtype), threads);
  parallel_for(Index(bands_.size()), threads, [&](Index band, int) {
    with_bits(out.dtype, [&](auto type) {
      using T = decltype(type);
      each_row(bands_[band], [&](const Segment& segment, const Run* runs, int count) {
        T* row = reinterpret_cast<T*>(out.at(segment));
        std::fill_n(row, segment.length, T{0});
        for (const Run* run = runs; run != runs + count; ++run) {
          std::fill(row + run->begin, row + run->end, T(labels_[run->object]));
        }
      });
    });
  });
}

}  // namespace tv
