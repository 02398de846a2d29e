#include "fusion/correction.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <tuple>

#include "fusion/correction_tile.hpp"

namespace tv {
namespace {

constexpr double most_tile_bytes = 32 << 20;

// Tiles of nearly one size that cover the box of a case.
class Tiles {
 public:
  explicit Tiles(const CorrectionCase& scene) : scene_(scene) {
    const Ensemble& ensemble = scene.ensemble;
    const Shape& whole = scene.box.shape;
    sides_ = whole[0] > 1 ? Shape{32, 48, 128} : Shape{1, 192, 384};
    const double pixel_bytes =
        ensemble.bytes() / double(std::max<Index>(pixel_count(ensemble.shape), 1));
    while (pixel_bytes * double(pixel_count(sides_)) > most_tile_bytes) {
      Index& longest = *std::max_element(sides_.begin(), sides_.end());
      if (longest <= lanes) break;
      longest /= 2;
    }
    for (int axis = 0; axis < 3; ++axis) {
      if (whole[axis]) sides_[axis] = divide_up(whole[axis], divide_up(whole[axis], sides_[axis]));
      counts_[axis] = divide_up(whole[axis], sides_[axis]);
    }
  }

  Index size() const { return pixel_count(counts_); }

  Index number_of(const Shape& pixel) const {
    Index number = 0;
    for (int axis = 0; axis < 3; ++axis) {
      number = number * counts_[axis] + (pixel[axis] - scene_.box.start[axis]) / sides_[axis];
    }
    return number;
  }

  // Calls work(number, tile) in parallel, for the tiles that are wanted and may hold a dispute.
  template <class Wanted, class Work>
  void visit(Wanted is_wanted, Work work) const {
    std::vector<std::unique_ptr<CorrectionTile>> tiles(scene_.threads);
    parallel_for(size(), scene_.threads, [&](Index number, int worker) {
      if (!is_wanted(number)) return;
      if (!tiles[worker]) tiles[worker] = std::make_unique<CorrectionTile>(scene_);
      if (tiles[worker]->open(box(number))) work(number, *tiles[worker]);
    });
  }

 private:
  Box box(Index number) const {
    Box result;
    for (int axis = 2; axis >= 0; number /= counts_[axis--]) {
      const Index before = number % counts_[axis] * sides_[axis];
      result.start[axis] = scene_.box.start[axis] + before;
      result.shape[axis] = std::min(sides_[axis], scene_.box.shape[axis] - before);
    }
    return result;
  }

  const CorrectionCase& scene_;
  Shape sides_, counts_;
};

// The disputes whose value is above `floor`. values_of(tile) gives a function from a pixel's offset
// to its value, which is -infinity where there is no dispute.
template <class ValuesOf>
std::vector<Dispute> list_disputes(const CorrectionCase& scene, float floor, ValuesOf values_of) {
  const Tiles tiles(scene);
  const Shape& steps = scene.place_steps;
  std::vector<std::vector<Dispute>> found(tiles.size());
  const auto list = [&](Index number, CorrectionTile& tile) {
    const auto value_at = values_of(tile);
    const auto& [start, stop] = tile.inner();
    const Shape& origin = tile.origin();
    for (int z = start[0]; z < stop[0]; ++z) {
      for (int y = start[1]; y < stop[1]; ++y) {
        const Index row = tile.offset(z, y, 0);
        const Index first = (origin[0] + z) * steps[0] + (origin[1] + y) * steps[1];
        for (int x = start[2]; x < stop[2]; ++x) {
          const float value = value_at(row + x);
          if (!(value > floor)) continue;
          found[number].push_back({first + (origin[2] + x) * steps[2],
                                   tile.labels()[tile.contest().rivals[row + x]].value,
                                   tile.labels()[tile.contest().holders[row + x]].value, value});
        }
      }
    }
  };
  tiles.visit([](Index) { return true; }, list);
  std::vector<Dispute> all;
  size_t count = 0;
  for (const auto& part : found) count += part.size();
  all.reserve(count);
  for (auto& part : found)
    all.insert(all.end(), part.begin(), part.end()), part = std::vector<Dispute>();
  return all;
}

// A pixel to describe: where it is in its tile, its column of the result, and its two labels.
struct Chosen {
  Spot spot;
  Index column;
  int32_t parties[2];
};

// Leaves only the chosen disputes open, so that no other block is described.
std::vector<Chosen> choose(CorrectionTile& tile, const std::vector<Shape>& pixels,
                           const std::vector<Index>& columns) {
  const Contest& contest = tile.contest();
  std::vector<Chosen> chosen;
  for (const Index column : columns) {
    const auto own = [&](int axis) { return int(pixels[column][axis] - tile.origin()[axis]); };
    const Index at = tile.offset(own(0), own(1), own(2));
    chosen.push_back({{own(0), own(1), own(2)}, column, {contest.rivals[at], contest.holders[at]}});
    contest.strengths[at] = INT32_MAX;
  }
  tile.settle(INT32_MAX);
  return chosen;
}

}  // namespace

std::vector<Dispute> find_disputes(const CorrectionCase& scene) {
  const int votes = 2 * scene.window * scene.ensemble.size();
  return list_disputes(scene, -1, [votes](CorrectionTile& tile) {
    return [votes, contest = tile.contest()](Index at) {
      return contest.rivals[at] == no_label ? -INFINITY : float(contest.strengths[at] / votes);
    };
  });
}

std::vector<Dispute> weigh_disputes(const CorrectionCase& scene, const LabelWeights& weights,
                                    float floor) {
  return list_disputes(scene, floor, [&](CorrectionTile& tile) {
    const std::vector<int64_t>& known = weights.labels;
    std::vector<float> handicaps{INFINITY};  // the first is for no label
    for (int label = 0; label < int(tile.labels().size()); ++label) {
      const int64_t value = tile.labels()[label].value;
      auto place = std::lower_bound(known.begin(), known.end(), value);
      if (place != known.end() && *place != value) place = known.end();
      const float* row = weights.rows + (place - known.begin()) * (2 + scene.features());
      handicaps.push_back(row[0]);
      if (value != 0 || !scene.is_binary()) tile.add_to_leads(label, row[1], row + 2);
    }
    return [handicaps = std::move(handicaps), contest = tile.contest()](Index at) {
      return contest.leads[at] - handicaps[contest.rivals[at] - no_label];
    };
  });
}

void describe_disputes(const CorrectionCase& scene, const std::vector<Shape>& pixels,
                       float* features) {
  const Tiles tiles(scene);
  const Index count = Index(pixels.size());
  std::fill_n(features, 2 * scene.features() * count, 0);
  std::vector<std::vector<Index>> columns(tiles.size());
  for (Index at = 0; at < count; ++at) columns[tiles.number_of(pixels[at])].push_back(at);

  const auto describe = [&](Index number, CorrectionTile& tile) {
    const std::vector<Chosen> chosen = choose(tile, pixels, columns[number]);
    for (int label = scene.is_binary(); label < int(tile.labels().size()); ++label) {
      // Each pixel's place in a row of the kernels, and in the first row of its side's features.
      std::vector<std::pair<Index, Index>> copies;
      const FeatureRows rows = tile.find_spots(label, shared_features);
      for (const Chosen& pixel : chosen) {
        const Index side = std::find(pixel.parties, pixel.parties + 2, label) - pixel.parties;
        if (side == 2) continue;
        const auto is_before = [](const Spot& a, const Spot& b) {
          return std::tie(a.z, a.y, a.x) < std::tie(b.z, b.y, b.x);
        };
        const Spot* block =
            std::upper_bound(rows.spots, rows.spots + rows.count, pixel.spot, is_before) - 1;
        copies.emplace_back((block - rows.spots) * lanes + pixel.spot.x - block->x,
                            side * scene.features() * count + pixel.column);
      }
      tile.make_features(label, rows, [&](Index first, int made) {
        for (Index f = 0; f < made; ++f) {
          const float* row = rows.rows + f * rows.count * lanes;
          for (const auto& [from, to] : copies) features[to + (first + f) * count] = row[from];
        }
      });
    }
  };
  tiles.visit([&](Index number) { return !columns[number].empty(); }, describe);
}

}  // namespace tv
