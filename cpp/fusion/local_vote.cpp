#include "fusion/local_vote.hpp"

#include <memory>

#include "base/segments.hpp"
#include "fusion/first_windows.hpp"
#include "fusion/sweep.hpp"

namespace tv {
namespace {

using Sweeps = std::vector<std::unique_ptr<Sweep>>;

// The most that a scanned row holds for one pixel.
Index scanned_pixel_bytes(const Ensemble& ensemble) {
  const Index values = ensemble.kind == Kind::binary
                           ? divide_up(ensemble.size(), 8)
                           : Index(ensemble.size()) * item_size(ensemble.dtype);
  const Index place = sizeof(int32_t) + (ensemble.silence ? sizeof(void*) : 0);
  return 1 + 2 * (values + place) * ensemble.classes;
}

Tiling tiling_for_threads(const LocalJob& job, const Tile& part, int threads) {
  Tiling tiling(part, job.radius, cell_bytes(job.layout), scanned_pixel_bytes(job.ensemble),
                threads);
  tiling.feed_threads();
  return tiling;
}

// Each thread scans all that its tiles reach.
void vote_apart(const LocalJob& job, const Tiling& tiling) {
  Arena arena(tiling.threads());
  Sweeps sweeps(tiling.threads());
  parallel_for(tiling.size(), tiling.threads(), [&](Index tile, int thread) {
    if (!sweeps[thread]) {
      sweeps[thread] =
          std::make_unique<Sweep>(job, tiling.max_reach(), nullptr, tiling.keeps_rows(), arena);
    }
    sweeps[thread]->run(tiling[tile]);
  });
}

// Whether the bands of a slice would each spend longer on their first window than all together.
bool first_windows_overlap(const LocalJob& job, const Tile& slice, const std::vector<Tile>& bands) {
  Index rows = 0;
  for (const Tile& band : bands) rows += band.window(1, band.core[1].begin, job.radius[1]).size();
  return job.swept_axis() == 1 && double(rows) > 2.5 * double(slice.reach[1].size());
}

// Now that it is known where the work lies, each thread gets as much of it.
void vote_on_shared_rows(const LocalJob& job, const SharedRows& rows, Index most_rows, Arena& arena,
                         int threads) {
  const std::vector<Tile> tiles =
      split_evenly(rows.covered(), job.radius, rows.costs(), threads, most_rows);
  const Index count = Index(tiles.size());
  Shape max_reach{};
  for (const Tile& tile : tiles) {
    for (int axis = 0; axis < 3; ++axis) {
      max_reach[axis] = std::max(max_reach[axis], tile.reach[axis].size());
    }
  }
  Sweeps sweeps(std::max<Index>(threads, count));
  const auto sweep = [&](Index number) -> Sweep& {
    if (!sweeps[number])
      sweeps[number] = std::make_unique<Sweep>(job, max_reach, &rows, false, arena);
    return *sweeps[number];
  };
  if (!first_windows_overlap(job, rows.covered(), tiles)) {
    return parallel_for(count, threads,
                        [&](Index tile, int thread) { sweep(thread).run(tiles[tile]); });
  }
  std::vector<WindowSums*> sums(count);
  parallel_for(count, threads,
               [&](Index band, int) { sums[band] = &sweep(band).lend_sums(tiles[band]); });
  sum_first_windows(job, rows, sweep(0).mixed_format(), tiles, sums, arena, threads);
  parallel_for(count, threads, [&](Index band, int) { sweep(band).run(tiles[band]); });
}

// The threads scan as many rows as there is memory for, vote on them, and go on from there. Returns
// what is left of `part` if too few rows fit, which otherwise is empty.
Tile vote_in_rounds(const LocalJob& job, Tile part, Index most_rows, Arena& arena, int threads) {
  const int axis = job.swept_axis();
  for (Range left = part.core[axis]; left.size() > 0; left = part.core[axis]) {
    arena.rewind();
    const SharedRows rows(job, part, arena, threads);
    const Range covered = rows.covered().core[axis];
    if (covered.size() < std::min(left.size(), 2 * job.radius[axis] + 1)) break;
    vote_on_shared_rows(job, rows, most_rows, arena, threads);
    part = part.cut(axis, {covered.end, left.end}, job.radius[axis]);
  }
  return part;
}

// Shared rows go through memory. That pays if the threads add thick halos, or if the few tiles of a
// volume may well leave all of its object to one of them.
bool pays_to_share(const LocalJob& job, const Tile& image, const Tiling& apart) {
  const Index rows = image.core[1].size() * (job.swept_axis() == 0 ? image.core[0].size() : 1);
  if (apart.threads() == 1 || rows < 2 * apart.threads()) return false;
  if (job.swept_axis() == 0 && apart.size() < 4 * apart.threads()) return true;
  return apart.reach_share() > 1.15 * tiling_for_threads(job, image, 1).reach_share();
}

// Each row is scanned once. `tiling` gives the strips of columns, and the most rows in a plane.
void vote_together(const LocalJob& job, const Tile& image, const Tiling& tiling) {
  const int axis = job.swept_axis(), threads = tiling.threads();
  const Index slices = axis == 0 ? 1 : image.core[0].size();
  auto arena = std::make_unique<Arena>(threads);
  for (Index number = 0; number < slices * tiling.count(2); ++number) {
    Tile part = image.cut(2, tiling[number % tiling.count(2)].core[2], job.radius[2]);
    if (const Index z = number / tiling.count(2); axis == 1) part = part.cut(0, {z, z + 1}, 0);
    const Tile left = vote_in_rounds(job, part, tiling.max_core(1), *arena, threads);
    if (left.core[axis].size() == 0) continue;
    arena = std::make_unique<Arena>(threads);
    vote_apart(job, tiling_for_threads(job, left, threads));
  }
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
  threads = threads_worth_starting(work / 4, threads);
  const bool weighted = std::count(rule.weights, rule.weights + rule.members, 1) < rule.members;
  const LocalJob job{ensemble, scoring, radius, rule, outputs, metric, layout, weighted};
  const Tile image = Tile::whole(ensemble.shape);
  const Tiling apart = tiling_for_threads(job, image, threads);
  if (!pays_to_share(job, image, apart)) return vote_apart(job, apart);
  vote_together(job, image, Tiling(image, radius, cell_bytes(layout), 0, threads));
}

}  // namespace tv
