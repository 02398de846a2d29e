#include "shapes/pieces.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <unordered_map>

#include "base/parallel.hpp"

namespace tv {
namespace {

constexpr Index rows_between_checks = 256;

template <class T>
Index end_of_run(const T* row, Index at, Index width) {
  constexpr Index per_word = sizeof(uint64_t) / sizeof(T);
  const T value = row[at];
  const uint64_t repeated = ~uint64_t{0} / std::numeric_limits<T>::max() * value;
  for (uint64_t word; at + per_word <= width; at += per_word) {
    std::memcpy(&word, row + at, sizeof word);
    if (word != repeated) break;
  }
  while (at < width && row[at] == value) ++at;
  return at;
}

}  // namespace

// Until the pieces are numbered, a run's `piece` is an earlier run of its piece, or else itself.
Pieces::Pieces(Mask mask, std::optional<int> connectivity) : shape_(mask.shape), row_starts_{0} {
  with_bits(mask.dtype,
            [&](auto type) { find_runs(static_cast<const decltype(type)*>(mask.data)); });
  if (connectivity) {
    join_touching_runs(*connectivity);
  } else {
    join_equal_runs();
  }
  number_pieces();
}

template <class T>
void Pieces::find_runs(const T* data) {
  const Index width = shape_[2], rows = width ? Index(shape_[0]) * shape_[1] : 0;
  for (Index row = 0; row < rows; ++row, data += width) {
    if (row % rows_between_checks == 0) checkpoint();
    for (Index begin = 0, end; begin < width; begin = end) {
      const T value = data[begin];
      end = std::max(begin + 1, end_of_run(data, begin, width));
      if (value) runs_.push_back({int32_t(begin), int32_t(end), value, Index(runs_.size())});
    }
    row_starts_.push_back(Index(runs_.size()));
  }
}

// Calls visit(ours, theirs) with the runs of two rows that overlap, if one is longer by `reach`.
template <class Visit>
void Pieces::each_pair(Index row, const Pieces& other, Index other_row, int reach,
                       Visit visit) const {
  Index first = other.row_starts_[other_row];
  const Index last = other.row_starts_[other_row + 1];
  for (Index ours = row_starts_[row]; ours < row_starts_[row + 1]; ++ours) {
    const Index begin = Index(runs_[ours].begin) - reach, end = Index(runs_[ours].end) + reach;
    while (first < last && other.runs_[first].end <= begin) ++first;
    for (Index theirs = first; theirs < last && other.runs_[theirs].begin < end; ++theirs) {
      visit(ours, theirs);
    }
  }
}

void Pieces::join_equal_runs() {
  std::unordered_map<uint64_t, Index> first_runs;
  for (Run& run : runs_) run.piece = first_runs.try_emplace(run.value, run.piece).first->second;
}

void Pieces::join_touching_runs(int connectivity) {
  const auto first_of = [&](Index run) {
    while (runs_[run].piece != run) run = runs_[run].piece = runs_[runs_[run].piece].piece;
    return run;
  };
  const auto join = [&](Index ours, Index theirs) {
    if (runs_[ours].value != runs_[theirs].value) return;
    const Index a = first_of(ours), b = first_of(theirs);
    runs_[std::max(a, b)].piece = std::min(a, b);
  };
  constexpr int earlier_rows[][2] = {{0, -1}, {-1, -1}, {-1, 0}, {-1, 1}};
  for (Index row = 0; row + 1 < Index(row_starts_.size()); ++row) {
    if (row % rows_between_checks == 0) checkpoint();
    for (const auto& [dz, dy] : earlier_rows) {
      const Index z = row / shape_[1] + dz, y = row % shape_[1] + dy;
      const int axes = (dz != 0) + (dy != 0);
      if (z < 0 || y < 0 || y == shape_[1] || axes > connectivity) continue;
      each_pair(row, *this, z * shape_[1] + y, axes < connectivity, join);
    }
  }
}

void Pieces::number_pieces() {
  for (Index at = 0; at < Index(runs_.size()); ++at) {
    Run& run = runs_[at];
    if (run.piece == at) {
      run.piece = Index(values_.size());
      values_.push_back(run.value);
      sizes_.push_back(0);
    } else {
      run.piece = runs_[run.piece].piece;
    }
    sizes_[run.piece] += run.end - run.begin;
  }
}

void Pieces::paint_slice(int axis, Index place, Index* slice) const {
  const Index left = axis == 2 ? place : 0, right = axis == 2 ? place + 1 : shape_[2];
  for (Index row = 0; row + 1 < Index(row_starts_.size()); ++row) {
    if (row % rows_between_checks == 0) checkpoint();
    if (axis < 2 && (axis == 0 ? row / shape_[1] : row % shape_[1]) != place) continue;
    std::fill_n(slice, right - left, 0);
    for (Index at = row_starts_[row]; at < row_starts_[row + 1]; ++at) {
      const Index begin = std::max<Index>(runs_[at].begin, left);
      const Index end = std::min<Index>(runs_[at].end, right);
      if (begin < end) std::fill_n(slice + (begin - left), end - begin, runs_[at].piece + 1);
    }
    slice += right - left;
  }
}

Pieces::Overlaps Pieces::overlaps(const Pieces& other) const {
  Overlaps shared;
  for (Index row = 0; row + 1 < Index(row_starts_.size()); ++row) {
    if (row % rows_between_checks == 0) checkpoint();
    each_pair(row, other, row, 0, [&](Index ours, Index theirs) {
      const Run &a = runs_[ours], &b = other.runs_[theirs];
      shared[{a.piece, b.piece}] += std::min(a.end, b.end) - std::max(a.begin, b.begin);
    });
  }
  return shared;
}

}  // namespace tv
