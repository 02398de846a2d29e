#pragma once

#include <vector>

#include "base/arena.hpp"
#include "fusion/pair_terms.hpp"
#include "fusion/pixels.hpp"
#include "fusion/prefetcher.hpp"

namespace tv {

// What one row adds to the sums.
struct RowTerms {
  const Pixels& mixed;
  const uint64_t* common;  // a bit for each pixel that is full foreground in all; may be null
};

// Pair sums over a window that moves through a tile: integral images, kept as rolling sums along
// z (a plane of cells), y (a row of them) and x (one). Only mixed pixels touch a cell, and the x
// sum visits only the columns near a pixel that is asked for.
class WindowSums {
 public:
  // The width and the rows of the plane are the most that reset() will ask for. There are no such
  // rows if the window spans one slice.
  WindowSums(const PairLayout& layout, PairTerms& terms, Prefetcher& prefetcher, int width,
             int plane_rows, int radius_x, Arena& arena);

  void reset(int width, int plane_rows);

  // Within one slice, rows go straight to the columns.
  void add_to_columns(RowTerms row, bool subtract);

  // In place of reset(), the columns may be put together from strips that start at multiples of
  // `chunk`. Each place is cleared by its first strip, while that is in cache anyway.
  void begin_strips(int width) { reset_but_columns(width, 0); }
  void add_strip(const WindowSums& strip, int x, bool subtract, bool is_first);

  // Within one slice the runs of columns are kept up only from here on, when the first window is
  // complete. Summing them once costs less than adding each of its pixels to them too.
  void start_runs();

  // Across slices they go to the plane, and the columns cover some of its rows.
  void add_to_plane(int y, RowTerms row, bool subtract);
  void cover_plane_rows(int begin, int end);

  // Whether no mixed pixel is in reach of a block of centres. Tracked only on request.
  void track_quiet() { tracks_quiet_ = true; }
  bool tracks_quiet() const { return tracks_quiet_; }
  bool is_quiet(const int32_t* centres) const;

  // Sums the windows round one block of rising centres. Start each row with start_row().
  void start_row() { window_.begin = window_.end = 0; }
  void slide(const int32_t* centres);
  const void* words() const { return words_.data(); }
  const double* common() const { return common_; }

 private:
  void reset_but_columns(int width, int plane_rows);
  void add(RowTerms row, bool subtract, char* cells, char* runs, int32_t* common);
  void count_in_columns(const int32_t* positions, int count, bool subtract);
  void between_blocks();
  void add_plane_row(int y, bool subtract);

  const PairKernels& kernels_ = pair_kernels();
  const PairLayout layout_;
  PairTerms& terms_;
  Prefetcher& prefetcher_;
  int width_ = 0, radius_ = 0;
  Index padded_width_ = 0;

  char* plane_;
  int32_t *plane_common_, *plane_uses_;
  uint8_t* plane_active_;
  Buffer<int32_t> listed_;
  struct RowUse {
    Index mixed = 0, common = 0;
  };
  std::vector<RowUse> row_uses_;
  int covered_begin_ = 0, covered_end_ = 0;

  char *columns_, *runs_;
  bool has_runs_ = false;
  int32_t* common_columns_;
  Buffer<char> cell_, scratch_, words_;
  bool tracks_quiet_ = false;
  Buffer<int32_t> mixed_in_columns_;  // per `lanes` columns
  Window window_{};
  double common_[lanes];
};

}  // namespace tv
