#include "fusion/level_counts.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "base/parallel.hpp"

namespace tv {
namespace {

constexpr std::array<uint64_t, 256> spread_bits() {
  std::array<uint64_t, 256> table{};
  for (int byte = 1; byte < 256; ++byte) table[byte] = table[byte / 2] << 8 | byte % 2;
  return table;
}

}  // namespace

const std::array<uint64_t, 256> LevelCounts::spread_ = spread_bits();

LevelCounts::LevelCounts(int members) : members_(members), planes_(int(divide_up(members, 8))) {
  add_cell();
}

Index LevelCounts::add_cell() {
  const Index start = Index(counts_.size());
  counts_.resize(start + 1 + planes_ + members_);
  return start;
}

uint64_t LevelCounts::votes(const uint64_t* cell, int member) const {
  return (cell[1 + member / 8] >> member % 8 * 8 & 255) + cell[1 + planes_ + member];
}

void LevelCounts::spill(uint64_t* cell) const {
  for (int k = 0; k < members_; ++k) cell[1 + planes_ + k] = votes(cell, k);
  std::fill_n(cell + 1, planes_, 0);
}

void LevelCounts::absorb(LevelCounts&& other) {
  if (index_.size() == 0) {
    *this = std::move(other);
    return;
  }
  const std::vector<uint64_t> table = other.rows();
  add_rows(table.data(), Index(table.size()) / row_width(members_));
}

std::vector<uint64_t> LevelCounts::rows() const {
  std::vector<uint64_t> rows;
  for (Index slot = 0; slot < Index(starts_.size()); ++slot) {
    const uint64_t* counts = &counts_[starts_[slot]];
    if (counts[0] == 0) continue;
    const uint64_t label = index_.label(slot / cells_per_label), level = slot % cells_per_label;
    rows.insert(rows.end(), {label, level, counts[0]});
    for (int k = 0; k < members_; ++k) rows.push_back(votes(counts, k));
  }
  return rows;
}

void LevelCounts::add_rows(const uint64_t* rows, Index count) {
  for (Index row = 0; row < count; ++row, rows += row_width(members_)) {
    if (row % 4096 == 0) checkpoint();
    if (rows[1] > level_count) throw std::invalid_argument("a level is out of range");
    uint64_t* counts = cell(label(rows[0]), int(rows[1]));
    spill(counts);
    counts[0] += rows[2];
    for (int k = 0; k < members_; ++k) counts[1 + planes_ + k] += rows[3 + k];
  }
}

Cuts LevelCounts::choose_cuts(const MemberWeights& weights, bool is_soft) const {
  Cuts cuts;
  std::vector<uint64_t> scratch;
  for (Index number = 0; number < index_.size(); ++number) {
    if (number % 64 == 0) checkpoint();
    const int level = best_level(&starts_[number * cells_per_label], weights, is_soft, scratch);
    cuts.set(index_.label(number), level);
  }
  return cuts;
}

int LevelCounts::best_level(const Index* starts, const MemberWeights& weights, bool is_soft,
                            std::vector<uint64_t>& scratch) const {
  // Both hold the size of a level set, then its overlap with each member.
  // The lowest level set holds every vote, so its overlaps are the members' areas.
  const uint64_t agreed = counts_[starts[level_count]];
  scratch.assign(2 * (1 + members_), agreed);
  uint64_t *lowest = scratch.data(), *current = lowest + 1 + members_;
  const int n = int(weights.size());
  for (int k = n; k < members_; ++k) {
    const uint64_t silent = votes(&counts_[starts[level_count]], k);
    for (uint64_t* sums : {lowest, current}) sums[1 + k] = silent, sums[1 + k - n] -= silent;
  }
  const auto include = [&](int level, uint64_t* sums) {
    const uint64_t* counts = &counts_[starts[level]];
    sums[0] += counts[0];
    for (int k = 0; k < members_; ++k) sums[1 + k] += votes(counts, k);
  };
  const auto score_current = [&] {
    int64_t score = 0;
    for (int k = 0; k < n; ++k) {
      const uint64_t spoken = current[0] - (members_ > n ? current[1 + n + k] : 0);
      score += weights[k] * fixed_jaccard(current[1 + k], lowest[1 + k], spoken);
    }
    return score;
  };
  for (int level = 0; level < level_count; ++level) {
    if (starts[level] != 0) include(level, lowest);
  }

  // Among equals the level nearest to even wins, and then the lower. The empty mask is not
  // penalised: that a label is absent is as natural an answer as the even cut.
  const int64_t all_weight = sum_of(weights);
  const auto rank = [&](int64_t score, int level) {
    const bool is_empty = level == level_count && agreed == 0;
    const int64_t penalty = is_empty ? 0 : all_weight * level_penalty(level, is_soft);
    return std::tuple(score - penalty, -std::abs(level - even_level), -level);
  };
  int64_t score = score_current();
  auto best = rank(score, level_count);
  for (int level = level_count - 1; level >= 0; --level) {
    if (starts[level] != 0) {
      include(level, current);
      score = score_current();
    }
    best = std::max(best, rank(score, level));
  }
  return -std::get<2>(best);
}

}  // namespace tv
