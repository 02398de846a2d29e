#include "fusion/joint/matcher.hpp"

#include <numeric>

namespace tv::joint {

Matcher::Matcher(const Ensemble& images, const Silence& silence,
                 const std::vector<LevelScale>& scales, const PixelSet& centres,
                 const Geometry& geometry)
    : kernels_(joint_kernels()),
      silence_(silence),
      scales_(scales),
      all_centres_(centres),
      geometry_(geometry),
      atlases_(images.size() - 1),
      unshifted_(geometry.shifts[0]),
      windows_(images, geometry),
      patches_(atlases_) {
  while (rank_mask_ + 1 < Index(geometry.shifts.size())) rank_mask_ = 2 * rank_mask_ + 1;
  const PatchLayout& layout = geometry.layout;
  scratch_row_ = int(round_up(geometry.tile_shape[2] + layout.width - 1, lanes));
  scratch_plane_ = int(geometry.tile_shape[1] + layout.height - 1) * scratch_row_ + chunk;
  search_scratch_.zeroed((2 * geometry.search_radius[2] + 2) * scratch_plane_);
  search_images_.zeroed(4 * geometry.window_size);
  sum_scratch_.zeroed(2 * (layout.plane + 2 * chunk));
  errors_.reserve(images.size() * (round_up(layout.size, chunk) + chunk));
  products_.reserve(Index(atlases_) * (atlases_ + 1) / 2 * lanes);
  solution_.reserve(atlases_ * lanes);
  weights_.reserve(atlases_ * lanes);
  std::fill_n(speaks_.reserve(atlases_ * lanes), atlases_ * lanes, 1);
}

Matches Matcher::match(const Box& tile) {
  const Box box = all_centres_.bounds(tile);
  if (box.is_empty()) return {};
  windows_.read(box.grown(geometry_.patch_radius).grown(geometry_.search_radius),
                [&](int k, const void* row, int length, Level* levels) {
                  kernels_.to_levels(static_cast<const double*>(row), length, scales_[k], levels);
                });
  list_centres(box);
  search(box);

  Matches matches;
  matches.box = box;
  matches.firsts.resize(box.extent(0) * box.extent(1) * box.extent(2) + 1);
  found_.clear();
  for (size_t first = 0; first < centres_.size(); first += lanes) {
    checkpoint();
    weigh(&centres_[first], int(std::min<size_t>(lanes, centres_.size() - first)), matches);
  }
  std::partial_sum(matches.firsts.begin(), matches.firsts.end(), matches.firsts.begin());
  matches.list = found_;
  return matches;
}

// Covers the centres with runs.
void Matcher::list_centres(const Box& box) {
  centres_.clear(), runs_.clear();
  first_runs_.assign(1, 0);
  int32_t pixel = 0;
  for (int z = 0; z < box.extent(0); ++z) {
    for (int y = 0; y < box.extent(1); ++y) {
      const uint8_t* flags = all_centres_.row(box.begin[0] + z, box.begin[1] + y) + box.begin[2];
      int run_end = 0;
      for (int x = 0; x < box.extent(2); ++x, ++pixel) {
        if (!flags[x]) continue;
        if (x >= run_end) {
          runs_.push_back({geometry_.place(0, y, x), y * scratch_row_ + x});
          run_end = x + lanes;
        }
        const int32_t lane = int32_t(runs_.size()) * lanes - (run_end - x);
        centres_.push_back({pixel, geometry_.place(z, y, x), lane});
      }
    }
    first_runs_.push_back(int32_t(runs_.size()));
  }
}

void Matcher::search(const Box& box) {
  const PatchLayout& layout = geometry_.layout;
  const Index all_lanes = Index(runs_.size()) * lanes;
  std::fill_n(best_.reserve(atlases_ * all_lanes), atlases_ * all_lanes, INT32_MAX);
  const int planes = int(box.extent(0)), rows = int(box.extent(1));
  const auto offsets = [&](int axis) { return int(2 * geometry_.search_radius[axis] + 1); };
  const auto image_in = [&](int slot) {
    float* levels = &search_images_[2 * slot * geometry_.window_size];
    return SearchImage{levels, levels + geometry_.window_size};
  };
  const SearchImage target = image_in(0), atlas = image_in(1);
  kernels_.prepare(layout, windows_[atlases_] + unshifted_, planes, rows, sum_scratch_.data(),
                   target);
  for (int k = 0; k < atlases_; ++k) {
    kernels_.prepare(layout, windows_[k], planes + offsets(0) - 1, rows + offsets(1) - 1,
                     sum_scratch_.data(), atlas);
    const PatchSearch search{layout,
                             planes,
                             rows,
                             int(box.extent(2)),
                             target,
                             atlas,
                             runs_.data(),
                             first_runs_.data(),
                             &best_[k * all_lanes],
                             rank_mask_,
                             search_scratch_.data(),
                             scratch_plane_,
                             scratch_row_};
    const int32_t* ranks = geometry_.ranks.data();
    for (int z = 0; z < offsets(0); ++z) {
      checkpoint();
      for (int y = 0; y < offsets(1); ++y, ranks += offsets(2)) {
        kernels_.try_offsets(search, geometry_.place(z, y, 0), ranks, offsets(2));
      }
    }
  }
}

int32_t Matcher::best_shift(int atlas, const Centre& centre) const {
  return geometry_.shifts[best_[atlas * Index(runs_.size()) * lanes + centre.lane] & rank_mask_];
}

void Matcher::leave_out_the_silent(const Centre& centre, const Box& box, int lane) {
  const Index row = centre.pixel / box.extent(2);
  const Segment start{box.begin[0] + row / box.extent(1), box.begin[1] + row % box.extent(1),
                      box.begin[2], 1};
  const uint8_t* speaks = silence_.at(start, centre.pixel % box.extent(2));
  double* product = &products_[lane];
  for (int k = 0; k < atlases_; ++k) {
    speaks_[k * lanes + lane] = speaks[k];
    for (int j = 0; j <= k; ++j, product += lanes) *product *= speaks[k] & speaks[j];
  }
}

// Appends the matches of up to a block of centres, and leaves their counts in `firsts`.
void Matcher::weigh(const Centre* centres, int count, Matches& matches) {
  if (count < lanes) products_.zeroed(Index(atlases_) * (atlases_ + 1) / 2 * lanes);
  for (int p = 0; p < count; ++p) {
    const Centre& centre = centres[p];
    for (int k = 0; k < atlases_; ++k) {
      patches_[k] = windows_[k] + centre.place + best_shift(k, centre);
    }
    kernels_.error_products(geometry_.layout, windows_[atlases_] + centre.place + unshifted_,
                            patches_.data(), atlases_, errors_.data(), &products_[p]);
    if (silence_) leave_out_the_silent(centre, matches.box, p);
  }
  kernels_.solve_weights(products_.data(), speaks_.data(), atlases_, solution_.data(),
                         weights_.data());
  for (int p = 0; p < count; ++p) {
    const size_t first = found_.size();
    found_.resize(first + atlases_);
    size_t end = first;
    for (int k = 0; k < atlases_; ++k) {
      const int32_t weight = weights_[k * lanes + p];
      found_[end] = {int32_t(k * geometry_.window_size) + best_shift(k, centres[p]), weight};
      end += weight > 0;
    }
    found_.resize(end);
    matches.firsts[centres[p].pixel + 1] = int32_t(end - first);
  }
}

}  // namespace tv::joint
