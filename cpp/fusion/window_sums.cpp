#include "fusion/window_sums.hpp"

#include "base/parallel.hpp"

namespace tv {
namespace {

// Past this size one block takes long enough to be worth a look at the clock.
constexpr int slow_block_words = 4096;
constexpr int least_radius_for_runs = 24;

}  // namespace

WindowSums::WindowSums(const PairLayout& layout, PairTerms& terms, Prefetcher& prefetcher,
                       int width, int plane_rows, int radius_x, Arena& arena)
    : layout_(layout), terms_(terms), prefetcher_(prefetcher), radius_(radius_x) {
  const Index cell = cell_bytes(layout_), padded = round_up(width, chunk);
  const Index runs = radius_x >= least_radius_for_runs ? divide_up(width, column_run) : 0;
  columns_ = arena.take<char>(width * cell);
  runs_ = arena.take<char>(runs * cell);
  common_columns_ = arena.take<int32_t>(padded);
  plane_ = arena.take<char>(Index(plane_rows) * width * cell);
  plane_common_ = arena.take<int32_t>(plane_rows * padded);
  plane_uses_ = arena.take<int32_t>(plane_rows * padded);
  plane_active_ = arena.take<uint8_t>(plane_rows * padded);
  listed_.reserve(padded + lanes);
  scratch_.reserve(lanes * cell);
  words_.reserve(lanes * cell);
}

void WindowSums::reset(int width, int plane_rows) {
  reset_but_columns(width, plane_rows);
  fill_with_zeros(columns_, width * cell_bytes(layout_));
}

void WindowSums::reset_but_columns(int width, int plane_rows) {
  const Index cell = cell_bytes(layout_);
  width_ = width, padded_width_ = round_up(width, chunk);
  if (runs_) fill_with_zeros(runs_, divide_up(width, column_run) * cell);
  fill_with_zeros(common_columns_, padded_width_);
  mixed_in_columns_.zeroed(padded_width_ / lanes);
  has_runs_ = false;
  window_.cell = cell_.zeroed(cell);
  // The cells of the plane are cleared when they come into use.
  fill_with_zeros(plane_common_, plane_rows * padded_width_);
  fill_with_zeros(plane_uses_, plane_rows * padded_width_);
  fill_with_zeros(plane_active_, plane_rows * padded_width_);
  row_uses_.assign(plane_rows, {});
  covered_begin_ = covered_end_ = 0;
}

void WindowSums::between_blocks() {
  prefetcher_.step();
  if (layout_.words > slow_block_words) checkpoint();
}

void WindowSums::add(RowTerms row, bool subtract, char* cells, char* runs, int32_t* common) {
  for (int block = 0; block < row.mixed.blocks(); ++block) {
    between_blocks();
    terms_.compute(row.mixed, block);
    const int32_t* positions = row.mixed.positions(block);
    prefetcher_.step();
    kernels_.scatter(layout_, terms_.words(), positions, subtract, cells, runs);
  }
  if (row.common) kernels_.add_bits(row.common, width_, subtract, common);
}

void WindowSums::add_to_columns(RowTerms row, bool subtract) {
  add(row, subtract, columns_, has_runs_ ? runs_ : nullptr, common_columns_);
  count_in_columns(row.mixed.positions(), row.mixed.size(), subtract);
}

void WindowSums::add_strip(const WindowSums& strip, int x, bool subtract, bool is_first) {
  const Index cell = cell_bytes(layout_);
  if (is_first) fill_with_zeros(columns_ + x * cell, strip.width_ * cell);
  kernels_.add_all_cells(layout_, strip.columns_, strip.width_, subtract, columns_ + x * cell);
  kernels_.add_counts(strip.common_columns_, strip.width_, subtract, common_columns_ + x);
  for (Index at = 0; at < strip.padded_width_ / lanes; ++at) {
    mixed_in_columns_[x / lanes + at] += (subtract ? -1 : 1) * strip.mixed_in_columns_[at];
  }
}

void WindowSums::start_runs() {
  has_runs_ = true;
  const Index cell = cell_bytes(layout_);
  for (Index x = 0; runs_ && x < width_; ++x) {
    if (layout_.words > slow_block_words) checkpoint();
    kernels_.add_all_cells(layout_, columns_ + x * cell, 1, false, runs_ + x / column_run * cell);
  }
}

void WindowSums::count_in_columns(const int32_t* positions, int count, bool subtract) {
  if (!tracks_quiet_) return;
  for (int i = 0; i < count; ++i) mixed_in_columns_[positions[i] / lanes] += subtract ? -1 : 1;
}

bool WindowSums::is_quiet(const int32_t* centres) const {
  if (!tracks_quiet_) return false;
  const int32_t* first = &mixed_in_columns_[std::max(centres[0] - radius_, 0) / lanes];
  const int32_t* last =
      &mixed_in_columns_[std::min(centres[lanes - 1] + radius_, width_ - 1) / lanes];
  return std::all_of(first, last + 1, [](int32_t count) { return count == 0; });
}

void WindowSums::add_to_plane(int y, RowTerms row, bool subtract) {
  const Index cell = cell_bytes(layout_), start = y * padded_width_;
  const int step = subtract ? -1 : 1;
  char* cells = &plane_[Index(y) * width_ * cell];
  int32_t* uses = &plane_uses_[start];
  uint8_t* active = &plane_active_[start];
  const int32_t* positions = row.mixed.positions();
  for (int i = 0, count = row.mixed.size(); i < count; ++i) {
    const int32_t x = positions[i];
    if (uses[x] == 0) std::memset(cells + x * cell, 0, cell);
    uses[x] += step;
    active[x] = uses[x] > 0;
  }
  add(row, subtract, cells, nullptr, &plane_common_[start]);
  row_uses_[y].mixed += step * row.mixed.size();
  row_uses_[y].common += row.common ? step : 0;
}

void WindowSums::add_plane_row(int y, bool subtract) {
  const Index start = y * padded_width_;
  if (row_uses_[y].mixed > 0) {
    between_blocks();
    const int count = scan_kernels().list(&plane_active_[start], 0, width_, listed_.data());
    kernels_.add_cells(layout_, &plane_[Index(y) * width_ * cell_bytes(layout_)], listed_.data(),
                       count, subtract, columns_, runs_);
    count_in_columns(listed_.data(), count, subtract);
  }
  if (row_uses_[y].common > 0) {
    kernels_.add_counts(&plane_common_[start], width_, subtract, common_columns_);
  }
}

void WindowSums::cover_plane_rows(int begin, int end) {
  // An empty range uncovers all, which must happen before the plane changes.
  const int keep_from = begin == end ? covered_end_ : std::min(begin, covered_end_);
  for (int y = covered_begin_; y < keep_from; ++y) add_plane_row(y, true);
  for (int y = std::max(begin, covered_end_); y < end; ++y) add_plane_row(y, false);
  covered_begin_ = begin, covered_end_ = end;
}

void WindowSums::slide(const int32_t* centres) {
  between_blocks();
  kernels_.slide(layout_, {columns_, runs_, common_columns_, width_}, radius_, centres, window_,
                 scratch_.data(), words_.data(), common_);
}

}  // namespace tv
