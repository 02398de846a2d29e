#include "fusion/seeds.hpp"

#include <numeric>
#include <tuple>

namespace tv {
namespace {

// Jaccard indices are whole multiples of 1 / `one`, so that sums do not depend on their order.
constexpr int64_t one = 1 << 24;

struct Fraction {
  int64_t above, below;
  bool is_reached(int64_t part, int64_t whole) const { return part * below >= whole * above; }
  bool is_passed(int64_t part, int64_t whole) const { return part * below > whole * above; }
};

constexpr Fraction least_score{9, 20};
// An object is confirmed if members with this share of the weight match it this well.
constexpr Fraction confirming_share{1, 4}, confirming_jaccard{3, 4};
constexpr Fraction most_covered{1, 3};
constexpr Fraction voting_jaccard{1, 4};

int64_t jaccard(Index shared, Index area, Index other_area) {
  return int64_t(double(shared) / double(area + other_area - shared) * one);
}

class Election {
 public:
  Election(const ObjectTable& table, const std::vector<int32_t>& weights)
      : table_(table),
        weights_(weights),
        total_weight_(std::accumulate(weights.begin(), weights.end(), int64_t{0})),
        scores_(table.size()),
        seed_numbers_(table.size()) {}

  Seeds run(int threads) {
    each_object(table_.size(), threads, [&](int32_t a) { scores_[a] = score(a); });
    const std::vector<int32_t> seeds = pick_seeds(ranked_candidates());
    Seeds result{std::vector<int32_t>(table_.size()), std::vector<int32_t>(seeds.size() + 1)};
    each_object(table_.size(), threads, [&](int32_t a) { result.choices[a] = choice(a); });
    each_object(int32_t(seeds.size()), threads,
                [&](int32_t i) { result.turnouts[i + 1] = turnout(seeds[i], result.choices); });
    return result;
  }

 private:
  // The weighted sum, over the members, of the best Jaccard index with one of their objects.
  // A member may have merged a confirmed object with its neighbours, which then do not count.
  int64_t score(int32_t number) const {
    const Object& object = table_.objects[number];
    const Overlaps overlaps = table_.overlaps[number];
    const int64_t own_weight = weights_[object.member];
    int64_t strict_sum = 0, lenient_sum = 0, confirming = 0;
    for (const Overlap* at = overlaps.first; at != overlaps.last;) {
      const int member = table_.objects[at->other].member;
      int64_t strict = 0, lenient = 0;
      for (; at != overlaps.last && table_.objects[at->other].member == member; ++at) {
        const Index other_area = table_.objects[at->other].area;
        strict = std::max(strict, jaccard(at->pixels, object.area, other_area));
        if (is_most_of(object, at->pixels)) {
          const Index neighbours = at->others_cover - at->pixels;
          lenient = jaccard(at->pixels, object.area, other_area - neighbours);
        }
      }
      strict_sum += weights_[member] * strict;
      lenient_sum += weights_[member] * std::max(strict, lenient);
      if (confirming_jaccard.is_passed(strict, one)) confirming += weights_[member];
    }
    const bool confirmed =
        confirming > 0 && confirming_share.is_reached(own_weight + confirming, total_weight_);
    return own_weight * one + (confirmed ? lenient_sum : strict_sum);
  }

  std::vector<int32_t> ranked_candidates() const {
    std::vector<int32_t> candidates;
    each_object(table_.size(), 1, [&](int32_t a) {
      if (least_score.is_reached(scores_[a], total_weight_ * one)) candidates.push_back(a);
    });
    const auto tie_rank = [&](int32_t a) {
      const Object& object = table_.objects[a];
      return std::tuple(-object.area, object.member, object.first);
    };
    sort_with_checkpoints(candidates, [&](int32_t a, int32_t b) {
      return scores_[a] != scores_[b] ? scores_[a] > scores_[b] : tie_rank(a) < tie_rank(b);
    });
    return candidates;
  }

  // Takes each candidate unless earlier seeds cover too much of it, or it holds most of one.
  std::vector<int32_t> pick_seeds(const std::vector<int32_t>& candidates) {
    std::vector<int32_t> seeds;
    std::vector<Index> covered(table_.size());
    std::vector<bool> ruled_out(table_.size());
    each_object(int32_t(candidates.size()), 1, [&](int32_t rank) {
      const int32_t seed = candidates[rank];
      if (ruled_out[seed]) return;
      seeds.push_back(seed);
      seed_numbers_[seed] = int32_t(seeds.size());
      for (const Overlap& overlap : table_.overlaps[seed]) {
        const int32_t other = overlap.other;
        if (is_most_of(table_.objects[seed], overlap.pixels) ||
            most_covered.is_passed(covered[other] += overlap.pixels, table_.objects[other].area)) {
          ruled_out[other] = true;
        }
      }
    });
    return seeds;
  }

  // The seed that the object holds most of, or else the one that it matches best. An object that
  // holds several has merged them, and has no vote.
  int32_t choice(int32_t number) const {
    if (seed_numbers_[number] != 0) return seed_numbers_[number];
    int32_t chosen = 0;
    int64_t best = 0;
    bool holds_one = false;
    for (const Overlap& overlap : table_.overlaps[number]) {
      const int32_t seed = seed_numbers_[overlap.other];
      if (seed == 0) continue;
      const Object& other = table_.objects[overlap.other];
      const int64_t match = jaccard(overlap.pixels, table_.objects[number].area, other.area);
      if (is_most_of(other, overlap.pixels)) {
        if (holds_one) return 0;
        holds_one = true, chosen = seed, best = match;
      } else if (!holds_one && (match > best || (match == best && seed < chosen))) {
        chosen = seed, best = match;
      }
    }
    return voting_jaccard.is_passed(best, one) ? chosen : 0;
  }

  int32_t turnout(int32_t seed, const std::vector<int32_t>& choices) const {
    int counted = table_.objects[seed].member;
    int32_t weight = weights_[counted];
    for (const Overlap& overlap : table_.overlaps[seed]) {
      const int member = table_.objects[overlap.other].member;
      if (choices[overlap.other] != choices[seed] || member == counted) continue;
      weight += weights_[member];
      counted = member;
    }
    return weight;
  }

  const ObjectTable& table_;
  const std::vector<int32_t>& weights_;
  int64_t total_weight_;
  std::vector<int64_t> scores_;
  std::vector<int32_t> seed_numbers_;  // for each object; 0 if it is not a seed
};

}  // namespace

Seeds choose_seeds(const ObjectTable& table, const std::vector<int32_t>& weights, int threads) {
  return Election(table, weights).run(threads);
}

}  // namespace tv
