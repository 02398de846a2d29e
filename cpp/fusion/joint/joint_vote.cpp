#include "fusion/joint/joint_vote.hpp"

#include <optional>

#include "fusion/joint/levels.hpp"
#include "fusion/joint/tally.hpp"
#include "fusion/share_vote.hpp"

namespace tv {
namespace {

using namespace joint;

// Enough for threads to seldom wait for each other. Each holds memory, so many threads get fewer.
Index tiles_per_round(int threads) { return std::max(std::min(16 * threads, 96), 2 * threads); }

// The pixels that are voted on. A few atlases may all be wrong right beside a dispute, and a search
// can mend that. With more of them it is too rare to be worth the time.
PixelSet open_pixels(const Ensemble& masks, const Geometry& geometry, int threads) {
  constexpr int few_atlases = 8;
  PixelSet disputed = PixelSet::disputed(masks, threads);
  if (masks.size() > few_atlases) return disputed;
  Shape margin = geometry.search_radius;
  for (Index& pixels : margin) pixels = std::min<Index>(pixels, 1);
  return disputed.grown(margin, threads);
}

// So that a RowReader gives rows of doubles.
Ensemble as_doubles(const std::vector<Array>& images, const Shape& shape) {
  const std::vector<double> divisors(images.size(), 1);
  return {images, shape, 1, Kind::probabilities, Dtype::f64, divisors, 0, {}};
}

}  // namespace

void vote_jointly(const Ensemble& masks, const std::vector<Array>& image_arrays,
                  const JointOptions& options, const Output& output, int threads) {
  // This checks the members' values, and settles the pixels that are not open.
  const std::vector<double> equal_shares(masks.size(), 1);
  vote_by_shares(masks, {}, equal_shares.data(), output, threads);
  if (pixel_count(masks.shape) == 0) return;

  const Geometry geometry(masks.shape, options.patch_radius, options.search_radius,
                          options.axis_order, threads);
  const Index tiles = geometry.tiles();
  threads = int(std::min<Index>(threads, tiles));
  const PixelSet open = open_pixels(masks, geometry, threads);
  const PixelSet centres = open.grown(geometry.patch_radius, threads);
  const Ensemble images = as_doubles(image_arrays, masks.shape);
  const std::vector<LevelScale> scales = level_scales(images, centres, geometry, threads);

  // A tile is tallied once its neighbours are matched, and its matches are dropped once they are
  // tallied. Only some layers of tiles thus hold memory at a time.
  std::vector<Matches> matches(tiles);
  std::vector<std::optional<Matcher>> matchers(threads);
  std::vector<std::optional<Tally>> tallies(threads);
  const Index reach = geometry.tile_reach();
  for (Index matched = 0, tallied = 0, dropped = 0; tallied < tiles;) {
    const Index to_match = std::min(tiles_per_round(threads), tiles - matched);
    const Index ready = matched == tiles ? tiles : std::max<Index>(matched - reach, 0);
    // The short tasks come last, to fill the wait for the long ones.
    parallel_for(to_match + ready - tallied, threads, [&](Index task, int thread) {
      if (task < to_match) {
        auto& matcher = matchers[thread];
        if (!matcher) matcher.emplace(images, masks.silence, scales, centres, geometry);
        matches[matched + task] = matcher->match(geometry.tile(matched + task));
      } else {
        auto& tally = tallies[thread];
        if (!tally) tally.emplace(masks, open, geometry, output);
        tally->vote(geometry.tile(tallied + task - to_match), matches);
      }
    });
    matched += to_match, tallied = ready;
    for (; dropped < tallied - reach; ++dropped) matches[dropped] = {};
  }
}

}  // namespace tv
