#include "fusion/rater_tally.hpp"

namespace tv {
namespace {

// The pairs in a group of most members are counted by who is left out of it, as those are few.
class RaterCounter {
 public:
  RaterCounter(Index members, Index labels)
      : n_(members),
        tally_{std::vector<int64_t>(labels * n_ * n_), std::vector<int64_t>(labels * n_ * n_),
               std::vector<double>(labels), std::vector<double>(labels)},
        of_most_(labels),
        left_out_(labels * n_),
        groups_(labels) {}

  template <class LabelOf>
  void add(LabelOf label_of, const uint8_t* silent, int64_t pixels) {
    given_.clear(), abstaining_.clear();
    for (int k = 0; k < n_; ++k) {
      if (silent && silent[k]) {
        abstaining_.push_back(k);
        continue;
      }
      const Index label = label_of(k);
      if (groups_[label].empty()) given_.push_back(label);
      groups_[label].push_back(k);
    }
    for (const Index label : given_) {
      add_group(label, groups_[label], pixels);
      groups_[label].clear();
    }
  }

  RaterTally finish() {
    for (Index label = 0; label < Index(of_most_.size()); ++label) {
      checkpoint();
      int64_t *both = &tally_.both[label * n_ * n_], *said = &tally_.said[label * n_ * n_];
      const int64_t* left_out = &left_out_[label * n_];
      for (Index j = 0; j < n_; ++j) {
        for (Index k = 0; k <= j; ++k) {
          both[k * n_ + j] = both[j * n_ + k] += of_most_[label] - left_out[j] - left_out[k];
        }
        for (Index k = 0; k < n_; ++k) said[j * n_ + k] += both[j * n_ + j];
      }
    }
    return std::move(tally_);
  }

 private:
  using Group = std::vector<int>;  // members, in rising order

  void add_group(Index label, const Group& group, int64_t pixels) {
    const double size = double(group.size()), turnout = double(n_ - Index(abstaining_.size()));
    // A pixel with one vote says nothing of agreement.
    if (turnout > 1) {
      const double share = double(pixels) * size / turnout;
      tally_.shares[label] += share;
      tally_.observed[label] += share * (turnout - size) / (turnout - 1);
    }
    for (const int k : abstaining_) {
      for (const int j : group) tally_.said[(label * n_ + j) * n_ + k] -= pixels;
    }
    if (2 * Index(group.size()) <= n_) return add_pairs(label, group, pixels);
    others_.clear();
    for (int k = 0, next = 0; k < n_; ++k) {
      next < int(group.size()) && group[next] == k ? void(++next) : others_.push_back(k);
    }
    of_most_[label] += pixels;
    for (const int k : others_) left_out_[label * n_ + k] += pixels;
    add_pairs(label, others_, pixels);
  }

  // On and below the diagonal.
  void add_pairs(Index label, const Group& group, int64_t pixels) {
    for (size_t j = 0; j < group.size(); ++j) {
      int64_t* row = &tally_.both[(label * n_ + group[j]) * n_];
      for (size_t k = 0; k <= j; ++k) row[group[k]] += pixels;
    }
  }

  const Index n_;
  RaterTally tally_;
  // The pixels at which most give a label, and [label][member] those of them at which one does not.
  std::vector<int64_t> of_most_, left_out_;
  std::vector<Group> groups_;  // by label
  std::vector<Index> given_;
  Group abstaining_, others_;
};

}  // namespace

RaterTally tally_raters(PatternView patterns, Silent silent, Dtype code, int labels) {
  RaterCounter counter(silent.members, labels);
  with_bits(code, [&](auto type) {
    for (Index at = 0; at < patterns.size; ++at) {
      if (at % 64 == 0) checkpoint();
      const auto* key = patterns.key<decltype(type)>(at);
      const auto label_of = [=](int k) {
        return Index(code == Dtype::boolean ? key[k / 8] >> k % 8 & 1 : key[k]);
      };
      counter.add(label_of, silent.in(at), patterns.counts[at]);
    }
  });
  return counter.finish();
}

}  // namespace tv
