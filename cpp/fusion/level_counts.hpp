// The histograms that score every level set of every label, and the choice among them.
#pragma once

#include <array>
#include <vector>

#include "fusion/consensus_rules.hpp"
#include "fusion/label_index.hpp"

namespace tv {

// For each label, the least level at which its claims pass.
class Cuts {
 public:
  void set(uint64_t label, int level) {
    const Index number = index_.find_or_add(label);
    levels_.resize(index_.size());
    levels_[number] = uint8_t(level);
  }

  int of(uint64_t label) const {
    const Index number = index_.find(label);
    return number == LabelIndex::absent ? even_level : levels_[number];
  }

  const LabelIndex& labels() const { return index_; }

 private:
  LabelIndex index_;
  std::vector<uint8_t> levels_;
};

// Per label and level: how many pixels there are, and how many of them each member votes for. Only
// pairs that occur take room. Where members may abstain, each has a second count, of the pixels at
// which it does, and `members` is twice their number.
// The counts of the parts of an image add up to those of the whole.
class LevelCounts {
 public:
  struct Label {
    Index first_slot;
  };

  explicit LevelCounts(int members);

  Label label(uint64_t id) {
    const Index first_slot = index_.find_or_add(id) * cells_per_label;
    if (first_slot == Index(starts_.size())) starts_.resize(first_slot + cells_per_label);
    return {first_slot};
  }

  // One pixel. The members that vote for the label are bits, eight to a byte.
  void add(Label label, int level, const uint8_t* voters) {
    const int planes = planes_;
    uint64_t* const counts = cell(label, level);
    counts[1] += spread_[voters[0]];
    for (int plane = 1; plane < planes; ++plane) counts[1 + plane] += spread_[voters[plane]];
    if (++counts[0] % pixels_per_spill == 0) spill(counts);
  }

  void add_agreed(uint64_t id, uint64_t pixels) { *cell(label(id), level_count) += pixels; }
  void absorb(LevelCounts&& other);

  // As a table, a row is a label, a level, the pixels, and a count per member. Rows of agreed
  // pixels leave the members' counts at 0.
  static constexpr Index row_width(int members) { return 3 + members; }
  std::vector<uint64_t> rows() const;
  void add_rows(const uint64_t* rows, Index count);

  // Each label's level set with the highest weighted Jaccard index to the members, less a penalty.
  Cuts choose_cuts(const MemberWeights& weights, bool is_soft) const;

 private:
  static constexpr int cells_per_label = level_count + 1;
  static constexpr unsigned pixels_per_spill = 128;

  // A cell is its pixels; then its latest votes, a byte per member, so that one addition counts
  // eight members; then the earlier votes, into which those spill before they can overflow.
  uint64_t* cell(Label label, int level) {
    Index& start = starts_[label.first_slot + level];
    if (start == 0) start = add_cell();
    return &counts_[start];
  }

  Index add_cell();
  void spill(uint64_t* cell) const;
  uint64_t votes(const uint64_t* cell, int member) const;
  int best_level(const Index* starts, const MemberWeights& weights, bool is_soft,
                 std::vector<uint64_t>& scratch) const;

  // Each bit of a byte in a byte of its own.
  static const std::array<uint64_t, 256> spread_;

  int members_, planes_;
  LabelIndex index_;
  // Where each label's cells start in `counts_`. Those that do not occur share the zeros at 0.
  std::vector<Index> starts_;
  std::vector<uint64_t> counts_;
};

}  // namespace tv
