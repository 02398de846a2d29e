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
  Election(const ObjectTable& table, const std::vector<Index>& unseen,
           const std::vector<int32_t>& weights)
      : table_(table),
        unseen_(unseen),
        weights_(weights),
        total_weight_(std::accumulate(weights.begin(), weights.end(), int64_t{0})),
        scores_(table.size()),
        seed_numbers_(table.size()) {}

  Seeds run(int threads) {
    each_object(table_.size(), threads, [&](int32_t a) { scores_[a] = score(a); });
    const std::vector<int32_t> seeds = pick_seeds(ranked_candidates());
    Seeds result;
    result.choices.resize(table_.size());
    result.turnouts.resize(seeds.size() + 1), result.electorates.resize(seeds.size() + 1);
    if (!unseen_.empty()) result.voters.resize((seeds.size() + 1) * weights_.size());
    each_object(table_.size(), threads, [&](int32_t a) { result.choices[a] = choice(a); });
    each_object(int32_t(seeds.size()), threads,
                [&](int32_t i) { count_voters(seeds[i], i + 1, result); });
    return result;
  }

 private:
  // The pixels of an object at which a member speaks.
  Index seen_by(int32_t number, int member) const {
    return table_.objects[number].area -
           (unseen_.empty() ? 0 : unseen_[number * weights_.size() + member]);
  }

  // A member has no say on an object if it abstains on most of it.
  bool has_say(int member, int32_t number) const {
    return 2 * seen_by(number, member) >= table_.objects[number].area;
  }

  int64_t electorate(int32_t number) const {
    int64_t weight = total_weight_;
    for (int k = 0; !unseen_.empty() && k < int(weights_.size()); ++k)
      weight -= has_say(k, number) ? 0 : weights_[k];
    return weight;
  }

  // The Jaccard index where both members speak, without some pixels of the other object.
  int64_t match(int32_t number, const Overlap& overlap, Index left_out = 0) const {
    const int own = table_.objects[number].member, other = table_.objects[overlap.other].member;
    return jaccard(overlap.pixels, seen_by(number, other), seen_by(overlap.other, own) - left_out);
  }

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
        strict = std::max(strict, match(number, *at));
        if (is_most_of(object, at->pixels))
          lenient = match(number, *at, at->others_cover - at->pixels);
      }
      if (!has_say(member, number)) continue;
      strict_sum += weights_[member] * strict;
      lenient_sum += weights_[member] * std::max(strict, lenient);
      if (confirming_jaccard.is_passed(strict, one)) confirming += weights_[member];
    }
    const int64_t weight = electorate(number);
    const bool confirmed =
        confirming > 0 && confirming_share.is_reached(own_weight + confirming, weight);
    const int64_t sum = own_weight * one + (confirmed ? lenient_sum : strict_sum);
    return weight == total_weight_
               ? sum
               : int64_t(double(sum) * (double(total_weight_) / double(weight)));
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
      const int64_t fit = match(number, overlap);
      if (is_most_of(other, overlap.pixels)) {
        if (holds_one) return 0;
        holds_one = true, chosen = seed, best = fit;
      } else if (!holds_one && (fit > best || (fit == best && seed < chosen))) {
        chosen = seed, best = fit;
      }
    }
    return voting_jaccard.is_passed(best, one) ? chosen : 0;
  }

  // `seed` is the object that has this `number` among the seeds.
  void count_voters(int32_t seed, int32_t number, Seeds& seeds) const {
    int counted = -1;
    seeds.electorates[number] = int32_t(electorate(seed));
    const auto count = [&](int member) {
      counted = member;
      seeds.turnouts[number] += weights_[member];
      if (!has_say(member, seed)) seeds.electorates[number] += weights_[member];
      if (!seeds.voters.empty()) seeds.voters[number * weights_.size() + member] = 1;
    };
    count(table_.objects[seed].member);
    for (const Overlap& overlap : table_.overlaps[seed]) {
      const int member = table_.objects[overlap.other].member;
      if (seeds.choices[overlap.other] == number && member != counted) count(member);
    }
  }

  const ObjectTable& table_;
  const std::vector<Index>& unseen_;
  const std::vector<int32_t>& weights_;
  int64_t total_weight_;
  std::vector<int64_t> scores_;
  std::vector<int32_t> seed_numbers_;  // for each object; 0 if it is not a seed
};

}  // namespace

Seeds choose_seeds(const ObjectTable& table, const std::vector<Index>& unseen,
                   const std::vector<int32_t>& weights, int threads) {
  return Election(table, unseen, weights).run(threads);
}

}  // namespace tv
