#pragma once

#include "fusion/judge.hpp"
#include "fusion/shared_rows.hpp"
#include "fusion/window_sums.hpp"

namespace tv {

// Sweeps the window through tiles, and votes on their cores.
class Sweep {
 public:
  // No tile reaches further than `max_reach`. The rows come from `shared`. If that is null they are
  // scanned here, and then again for each further use unless it `keeps_rows`.
  Sweep(const LocalJob& job, Shape max_reach, const SharedRows* shared, bool keeps_rows,
        Arena& arena);

  void run(const Tile& tile);

  // In 2D, others may sum a tile's first window: this gives the sums for their strips, which
  // the next run() starts from.
  WindowSums& lend_sums(const Tile& tile);

  BlockFormat mixed_format() const { return scanner_.mixed_format(); }

 private:
  // A scanned row, kept from when it enters the window until it leaves.
  struct ScannedRow {
    Pixels mixed, open;
    Buffer<uint64_t> bits;
    const uint64_t* common = nullptr;
  };

  template <class Move, class Vote>
  void sweep(Move move, Vote vote);
  void sweep_slice(Index z);
  void sweep_volume();
  void pace();
  Range window(int axis, Index centre) const;
  Segment segment(Index z, Index y) const;
  ScannedRow& slot(Index z, Index y);
  RowTerms terms_of(Index z, Index y, bool leaves);
  const Pixels& open_pixels(Index z, Index y);
  void vote_on_row(Index z, Index y);

  const LocalJob& job_;
  const int axis_;
  const SharedRows* const shared_;
  const bool keeps_rows_;
  JobScanner scanner_;
  PairTerms terms_;
  Prefetcher prefetcher_;
  WindowSums sums_;
  Judge judge_;
  const Index steps_kept_, rows_per_step_;
  std::vector<ScannedRow> rows_;
  ScannedRow passing_row_;
  Index work_since_checkpoint_ = 0;
  Tile tile_{};  // counted from the far end of the swept axis, if mirrored
  bool mirrored_ = false, has_first_window_ = false;
  int core_begin_ = 0, core_end_ = 0;
};

}  // namespace tv
