#include "fusion/sweep.hpp"

#include <utility>

namespace tv {

Sweep::Sweep(const LocalJob& job, Shape max_reach, const SharedRows* shared, bool keeps_rows,
             Arena& arena)
    : job_(job),
      axis_(job.swept_axis()),
      shared_(shared),
      keeps_rows_(keeps_rows),
      scanner_(job, int(max_reach[2]), keeps_rows || shared),
      terms_(job.ensemble, job.scoring, scanner_.mixed_format(), job.layout),
      prefetcher_(job.ensemble),
      sums_(job.layout, terms_, prefetcher_, int(max_reach[2]), axis_ == 0 ? int(max_reach[1]) : 0,
            int(job.radius[2]), arena),
      judge_(job.ensemble, job.layout, job.rule, scanner_.open_format(), job.outputs),
      steps_kept_(std::min(2 * job.radius[axis_] + 1, max_reach[axis_])),
      rows_per_step_(axis_ == 0 ? max_reach[1] : 1),
      rows_(keeps_rows ? steps_kept_ * rows_per_step_ : 0) {
  if (scanner_.votes_on_all()) sums_.track_quiet();
}

WindowSums& Sweep::lend_sums(const Tile& tile) {
  sums_.begin_strips(int(tile.reach[2].size()));
  has_first_window_ = true;
  return sums_;
}

void Sweep::run(const Tile& tile) {
  tile_ = tile;
  // Starting from the image's edge spares the rows that would only enter in order to leave.
  const Index extent = job_.ensemble.shape[axis_];
  mirrored_ = tile.core[axis_].end == extent && tile.core[axis_].begin > 0 && !has_first_window_;
  for (Range* range : {&tile_.core[axis_], &tile_.reach[axis_]}) {
    if (mirrored_) *range = {extent - range->end, extent - range->begin};
  }
  core_begin_ = int(tile.core[2].begin - tile.reach[2].begin);
  core_end_ = core_begin_ + int(tile.core[2].size());
  if (axis_ == 0) return sweep_volume();
  for (Index z = tile.core[0].begin; z < tile.core[0].end; ++z) sweep_slice(z);
}

template <class Move, class Vote>
void Sweep::sweep(Move move, Vote vote) {
  Range inside = window(axis_, tile_.core[axis_].begin);
  if (!std::exchange(has_first_window_, false)) inside.end = inside.begin;
  for (Index at = tile_.core[axis_].begin; at < tile_.core[axis_].end; ++at) {
    const Range wanted = window(axis_, at);
    for (; inside.begin < wanted.begin; ++inside.begin) move(inside.begin, true);
    for (; inside.end < wanted.end; ++inside.end) move(inside.end, false);
    vote(at);
  }
}

void Sweep::sweep_slice(Index z) {
  if (!has_first_window_) sums_.reset(int(tile_.reach[2].size()), 0);
  sweep([&](Index y, bool leaves) { sums_.add_to_columns(terms_of(z, y, leaves), leaves); },
        [&](Index y) {
          if (y == tile_.core[1].begin) sums_.start_runs();
          vote_on_row(z, y);
        });
}

void Sweep::sweep_volume() {
  const Range rows = tile_.reach[1];
  sums_.reset(int(tile_.reach[2].size()), int(rows.size()));
  sweep(
      [&](Index z, bool leaves) {
        for (Index y = rows.begin; y < rows.end; ++y) {
          sums_.add_to_plane(int(y - rows.begin), terms_of(z, y, leaves), leaves);
        }
      },
      [&](Index z) {
        for (Index y = tile_.core[1].begin; y < tile_.core[1].end; ++y) vote_on_row(z, y);
        sums_.cover_plane_rows(0, 0);
      });
}

// Rows of a volume are often so short that a look at the clock for each one shows in the total.
void Sweep::pace() {
  if ((work_since_checkpoint_ += tile_.reach[2].size() * job_.layout.words) < (1 << 18)) return;
  work_since_checkpoint_ = 0;
  checkpoint();
}

Range Sweep::window(int axis, Index centre) const {
  return tile_.window(axis, centre, job_.radius[axis]);
}

Segment Sweep::segment(Index z, Index y) const {
  Index& swept = axis_ == 0 ? z : y;
  if (mirrored_) swept = job_.ensemble.shape[axis_] - 1 - swept;
  return {z, y, tile_.reach[2].begin, int(tile_.reach[2].size())};
}

Sweep::ScannedRow& Sweep::slot(Index z, Index y) {
  if (!keeps_rows_) return passing_row_;
  if (axis_ == 1) return rows_[y % steps_kept_];
  return rows_[z % steps_kept_ * rows_per_step_ + (y - tile_.reach[1].begin)];
}

RowTerms Sweep::terms_of(Index z, Index y, bool leaves) {
  if (leaves && keeps_rows_) return {slot(z, y).mixed, slot(z, y).common};
  pace();
  const Segment place = segment(z, y);
  if (shared_) {
    const SharedRows::Row& row = shared_->at(place.z, place.y);
    passing_row_.mixed.load(row.mixed);
    return {passing_row_.mixed, row.common};
  }
  scanner_.load(place);
  prefetcher_.aim(segment(z, std::min(y + 1, tile_.reach[1].end - 1)));
  prefetcher_.step();
  // With a tall window most rows never leave it, and need no memory of their own.
  const Index at = axis_ == 0 ? z : y;
  const bool will_leave = keeps_rows_ && at + job_.radius[axis_] + 1 < tile_.core[axis_].end;
  const bool will_vote = keeps_rows_ && tile_.core[0].holds(z) && tile_.core[1].holds(y);
  ScannedRow& row = will_leave || will_vote ? slot(z, y) : passing_row_;
  row.common = scanner_.gather_mixed(row.mixed, row.bits);
  if (will_vote) scanner_.prepare_vote(core_begin_, core_end_, row.open);
  return {row.mixed, row.common};
}

const Pixels& Sweep::open_pixels(Index z, Index y) {
  ScannedRow& row = slot(z, y);
  if (shared_ && !scanner_.votes_on_all()) {
    const Segment place = segment(z, y);
    const SharedRows::Row& saved = shared_->at(place.z, place.y);
    row.open.load(scanner_.votes_on_mixed() ? saved.mixed : saved.open);
    return row.open;
  }
  if (!keeps_rows_) {
    scanner_.load(segment(z, y));
    scanner_.prepare_vote(core_begin_, core_end_, row.open);
  }
  return scanner_.votes_on_mixed() ? row.mixed : row.open;
}

void Sweep::vote_on_row(Index z, Index y) {
  const Pixels& open = open_pixels(z, y);
  const int32_t* x = open.positions();
  int first = 0, last = open.size();
  while (first < last && x[first] < core_begin_) ++first;
  while (first < last && x[last - 1] >= core_end_) --last;
  if (first == last) return;
  pace();

  const Range rows = window(1, y);
  if (axis_ == 0) {
    const Index top = tile_.reach[1].begin;
    sums_.cover_plane_rows(int(rows.begin - top), int(rows.end - top));
  }
  const double column_most = job_.metric.pixel_most * double(window(0, z).size() * rows.size());
  double mismatch[lanes] = {};
  const ScoreInput input{sums_.words(),     sums_.common(), mismatch,
                         job_.rule.weights, job_.weighted,  job_.metric.measure};
  sums_.start_row();
  for (int block = first / lanes; block * lanes < last; ++block) {
    const int32_t* centres = open.positions(block);
    if (input.measure == Measure::match) {
      for (int p = 0; p < lanes; ++p) {
        mismatch[p] = column_most * double(window(2, tile_.reach[2].begin + centres[p]).size());
      }
    }
    judge_.open(segment(z, y), open, block, first, last);
    prefetcher_.step();
    if (sums_.is_quiet(centres)) {
      judge_.decide_quiet(input);
    } else {
      sums_.slide(centres);
      judge_.decide(input);
    }
  }
}

}  // namespace tv
