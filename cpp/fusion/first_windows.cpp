#include "fusion/first_windows.hpp"

namespace tv {
namespace {

// Where a band's first window begins or ends.
struct Edge {
  Index y;
  WindowSums* sums;
  bool is_top, is_first;
};

// A strip has few mixed pixels in a row, so those of many rows are gathered to fill the blocks.
constexpr int batch_pixels = 16 * lanes;

// Other threads wrote the rows, and a strip reads too little of each for the processor to guess.
void fetch_ahead(const SharedRows& rows, Index z, Index y) {
  if (y + 8 >= rows.covered().reach[1].end) return;
  const char* start = reinterpret_cast<const char*>(&rows.at(z, y + 8));
  prefetch(start), prefetch(start + 64);
  const Pixels::Saved& mixed = rows.at(z, y + 4).mixed;
  for (int first = 0; first < std::min(mixed.size, 8 * lanes); first += lanes) {
    prefetch(reinterpret_cast<const char*>(mixed.positions + first));
  }
}

}  // namespace

void sum_first_windows(const LocalJob& job, const SharedRows& rows, const BlockFormat& format,
                       const std::vector<Tile>& bands, const std::vector<WindowSums*>& sums,
                       Arena& arena, int threads) {
  const Index top = bands[0].reach[1].begin;
  std::vector<Edge> edges;
  for (size_t band = 0; band < bands.size(); ++band) {
    const Range window = bands[band].window(1, bands[band].core[1].begin, job.radius[1]);
    const bool starts_lower = window.begin > top;
    if (starts_lower) edges.push_back({window.begin, sums[band], true, true});
    edges.push_back({window.end, sums[band], false, !starts_lower});
  }
  std::sort(edges.begin(), edges.end(), [](const Edge& a, const Edge& b) { return a.y < b.y; });

  const Index z = rows.covered().core[0].begin, width = rows.covered().reach[2].size();
  const Index strip = round_up(divide_up(width, threads), chunk);
  parallel_for(divide_up(width, strip), threads, [&](Index number, int) {
    const int begin = int(number * strip), end = int(std::min(begin + strip, width));
    PairTerms terms(job.ensemble, job.scoring, format, job.layout);
    Prefetcher idle(job.ensemble);
    WindowSums total(job.layout, terms, idle, end - begin, 0, 0, arena);
    if (sums[0]->tracks_quiet()) total.track_quiet();
    total.reset(end - begin, 0);
    Pixels batch, none;
    Index y = top;
    for (const Edge& edge : edges) {
      for (; y < edge.y; ++y) {
        if (y % 64 == 0) checkpoint();
        fetch_ahead(rows, z, y);
        const SharedRows::Row& row = rows.at(z, y);
        if (row.common) total.add_to_columns({none, row.common + begin / chunk}, false);
        batch.append_between(row.mixed, begin, end, job.ensemble.silence.speaks);
        if (batch.size() < batch_pixels && y + 1 < edge.y) continue;
        total.add_to_columns({batch, nullptr}, false);
        batch.clear();
      }
      checkpoint();
      edge.sums->add_strip(total, begin, edge.is_top, edge.is_first);
    }
  });
}

}  // namespace tv
