#pragma once

#include "fusion/shared_rows.hpp"
#include "fusion/window_sums.hpp"

namespace tv {

// Gives each of `sums` the rows that the first window of its band covers. The bands go down a
// slice. Windows that are taller than the bands overlap, but each row is summed only once: a thread
// adds up a strip of columns from top to bottom, and a window is the difference of two such totals.
void sum_first_windows(const LocalJob& job, const SharedRows& rows, const BlockFormat& format,
                       const std::vector<Tile>& bands, const std::vector<WindowSums*>& sums,
                       Arena& arena, int threads);

}  // namespace tv
