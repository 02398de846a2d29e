#include "fusion/local_vote.hpp"

#include <memory>

#include "base/segments.hpp"
#include "fusion/judge.hpp"
#include "fusion/scanner.hpp"
#include "fusion/tiling.hpp"
#include "fusion/window_sums.hpp"

namespace tv {
namespace {

struct Job {
  const Ensemble& ensemble;
  const Scoring& scoring;
  Shape radius;
  const Rule& rule;
  const std::vector<Output>& outputs;
  Metric metric;
  PairLayout layout;
  Tiling tiling;
  bool weighted;
};

// A scanned row, kept from when it enters the window until it leaves.
struct ScannedRow {
  Pixels mixed, open;
  Buffer<uint8_t> common;
  bool has_common = false;

  RowTerms terms() const { return {mixed, has_common ? common.data() : nullptr}; }
};

// Sweeps the window through tiles, along z if it spans slices and else along y.
class Sweep {
 public:
  explicit Sweep(const Job& job)
      : job_(job),
        axis_(job.radius[0] > 0 ? 0 : 1),
        scanner_(job.ensemble, job.scoring, int(job.tiling.max_reach(2))),
        widest_(widest_product()),
        open_are_mixed_(job.tiling.keeps_rows() && scanner_.open_are_mixed(widest_)),
        terms_(job.ensemble, job.scoring, scanner_.mixed_format(), job.layout),
        prefetcher_(job.ensemble),
        sums_(job.layout, terms_, prefetcher_),
        judge_(job.ensemble, job.layout, job.rule, scanner_.open_format(), job.outputs),
        // With few members a pixel costs less than the branches that skip it.
        dense_(job.layout.words <= 16   ? 0.45
               : job.layout.words <= 64 ? 0.8
                                        : 1),
        steps_kept_(std::min(2 * job.radius[axis_] + 1, job.tiling.max_reach(axis_))),
        rows_per_step_(axis_ == 0 ? job.tiling.max_reach(1) : 1),
        rows_(job.tiling.keeps_rows() ? steps_kept_ * rows_per_step_ : 0) {
    if (scanner_.all_open(widest_)) sums_.track_quiet();
  }

  void run(const Tile& tile) {
    tile_ = tile;
    // Starting from the image's edge spares the rows that would only enter in order to leave.
    const Index extent = job_.ensemble.shape[axis_];
    mirrored_ = tile.core[axis_].end == extent && tile.core[axis_].begin > 0;
    for (Range* range : {&tile_.core[axis_], &tile_.reach[axis_]}) {
      if (mirrored_) *range = {extent - range->end, extent - range->begin};
    }
    core_begin_ = int(tile.core[2].begin - tile.reach[2].begin);
    core_end_ = core_begin_ + int(tile.core[2].size());
    if (axis_ == 0) return sweep_volume();
    for (Index z = tile.core[0].begin; z < tile.core[0].end; ++z) sweep_slice(z);
  }

 private:
  // The product that needs a vote at the most pixels.
  Product widest_product() const {
    for (const Output& output : job_.outputs) {
      if (scanner_.all_open(output.product)) return output.product;
    }
    return job_.outputs[0].product;
  }

  template <class Move, class Vote>
  void sweep(Move move, Vote vote) {
    Range inside{tile_.reach[axis_].begin, tile_.reach[axis_].begin};
    for (Index at = tile_.core[axis_].begin; at < tile_.core[axis_].end; ++at) {
      const Range wanted = window(axis_, at);
      for (; inside.begin < wanted.begin; ++inside.begin) move(inside.begin, true);
      for (; inside.end < wanted.end; ++inside.end) move(inside.end, false);
      vote(at);
    }
  }

  void sweep_slice(Index z) {
    sums_.reset(int(tile_.reach[2].size()), 0, int(job_.radius[2]));
    sweep([&](Index y, bool leaves) { sums_.add_to_columns(terms_of(z, y, leaves), leaves); },
          [&](Index y) { vote_on_row(z, y); });
  }

  void sweep_volume() {
    const Range rows = tile_.reach[1];
    sums_.reset(int(tile_.reach[2].size()), int(rows.size()), int(job_.radius[2]));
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
  void pace() {
    if ((work_since_checkpoint_ += tile_.reach[2].size() * job_.layout.words) < (1 << 18)) return;
    work_since_checkpoint_ = 0;
    checkpoint();
  }

  Range window(int axis, Index centre) const {
    return {std::max(centre - job_.radius[axis], tile_.reach[axis].begin),
            std::min(centre + job_.radius[axis] + 1, tile_.reach[axis].end)};
  }

  Segment segment(Index z, Index y) const {
    Index& swept = axis_ == 0 ? z : y;
    if (mirrored_) swept = job_.ensemble.shape[axis_] - 1 - swept;
    return {z, y, tile_.reach[2].begin, int(tile_.reach[2].size())};
  }

  ScannedRow& slot(Index z, Index y) {
    if (!job_.tiling.keeps_rows()) return passing_row_;
    if (axis_ == 1) return rows_[y % steps_kept_];
    return rows_[z % steps_kept_ * rows_per_step_ + (y - tile_.reach[1].begin)];
  }

  RowTerms terms_of(Index z, Index y, bool leaves) {
    const bool keeps = job_.tiling.keeps_rows();
    if (leaves && keeps) return slot(z, y).terms();
    pace();
    scanner_.load(segment(z, y));
    prefetcher_.aim(segment(z, std::min(y + 1, tile_.reach[1].end - 1)));
    prefetcher_.step();
    // With a tall window most rows never leave it, and need no memory of their own.
    const Index at = axis_ == 0 ? z : y;
    const bool will_leave = keeps && at + job_.radius[axis_] + 1 < tile_.core[axis_].end;
    const bool will_vote = keeps && tile_.core[0].holds(z) && tile_.core[1].holds(y);
    ScannedRow& row = will_leave || will_vote ? slot(z, y) : passing_row_;
    const uint8_t* common = scanner_.find_mixed(row.mixed, open_are_mixed_ ? dense_ : 1);
    row.has_common = common && will_leave;
    const Index padded = round_up(tile_.reach[2].size(), chunk);
    if (row.has_common) std::copy_n(common, padded, row.common.reserve(padded));
    if (will_vote) prepare_vote(row);
    return {row.mixed, common};
  }

  void prepare_vote(ScannedRow& row) {
    for (const Output& output : job_.outputs) scanner_.settle(output, core_begin_, core_end_);
    if (!open_are_mixed_) scanner_.find_open(widest_, core_begin_, core_end_, row.open, dense_);
  }

  void vote_on_row(Index z, Index y) {
    ScannedRow& row = slot(z, y);
    if (!job_.tiling.keeps_rows()) {
      scanner_.load(segment(z, y));
      prepare_vote(row);
    }
    const Pixels& open = open_are_mixed_ ? row.mixed : row.open;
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

  const Job& job_;
  const int axis_;
  Scanner scanner_;
  const Product widest_;
  const bool open_are_mixed_;
  PairTerms terms_;
  Prefetcher prefetcher_;
  WindowSums sums_;
  Judge judge_;
  const double dense_;
  const Index steps_kept_, rows_per_step_;
  std::vector<ScannedRow> rows_;
  ScannedRow passing_row_;
  Index work_since_checkpoint_ = 0;
  Tile tile_{};  // counted from the far end of the swept axis, if mirrored
  bool mirrored_ = false;
  int core_begin_ = 0, core_end_ = 0;
};

// The most that a ScannedRow holds for one pixel.
Index scanned_pixel_bytes(const Ensemble& ensemble) {
  const Index values = ensemble.kind == Kind::binary
                           ? divide_up(ensemble.size(), 8)
                           : Index(ensemble.size()) * item_size(ensemble.dtype);
  const Index place = sizeof(int32_t) + (ensemble.silence ? sizeof(void*) : 0);
  return 1 + 2 * (values + place) * ensemble.classes;
}

}  // namespace

void vote_locally(const Ensemble& ensemble, const Scoring& scoring, Shape radius, const Rule& rule,
                  const std::vector<Output>& outputs, int threads) {
  if (pixel_count(ensemble.shape) == 0) return;
  double window_pixels = 1;
  for (int axis = 0; axis < 3; ++axis) {
    radius[axis] = std::clamp<Index>(radius[axis], 0, ensemble.shape[axis] - 1);
    window_pixels *= double(std::min(2 * radius[axis] + 1, ensemble.shape[axis]));
  }
  const Metric metric(ensemble, scoring);
  const PairLayout layout = metric.packed_layout(window_pixels);
  const double work = ensemble.bytes() + double(pixel_count(ensemble.shape)) * cell_bytes(layout);
  const Tiling tiling(ensemble.shape, radius, cell_bytes(layout), scanned_pixel_bytes(ensemble),
                      threads_worth_starting(work / 4, threads));
  const bool weighted = std::count(rule.weights, rule.weights + rule.members, 1) < rule.members;
  const Job job{ensemble, scoring, radius, rule, outputs, metric, layout, tiling, weighted};
  std::vector<std::unique_ptr<Sweep>> sweeps(tiling.threads());
  parallel_for(tiling.size(), tiling.threads(), [&](Index tile, int thread) {
    if (!sweeps[thread]) sweeps[thread] = std::make_unique<Sweep>(job);
    sweeps[thread]->run(tiling[tile]);
  });
}

}  // namespace tv
