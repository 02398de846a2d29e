#include "fusion/correction_tile.hpp"

#include <cmath>
#include <map>

#include "fusion/row_reader.hpp"

namespace tv {
namespace {

// A rival needs a fiftieth of the votes, at the pixel and among its neighbours together.
constexpr int votes_per_least_strength = 50;
constexpr Patch nowhere{{INT32_MAX, INT32_MAX, INT32_MAX}, {0, 0, 0}};

const float* logits() {
  static const auto table = [] {
    std::array<float, full_vote + 1> values;
    for (int level = 0; level <= full_vote; ++level) {
      const double logit = std::log((level + 2.0) / (full_vote + 2 - level)) / 4;
      // Rounded, so that the last bit of a platform's logarithm cannot show.
      values[level] = float(std::round(logit * 1e4) / 1e4);
    }
    return values;
  }();
  return table.data();
}

void include(Patch& patch, const Patch& other) {
  for (int axis = 0; axis < 3; ++axis) {
    patch.start[axis] = std::min(patch.start[axis], other.start[axis]);
    patch.stop[axis] = std::max(patch.stop[axis], other.stop[axis]);
  }
}

Patch within(Patch patch, const Patch& bounds) {
  for (int axis = 0; axis < 3; ++axis) {
    patch.start[axis] = std::max(patch.start[axis], bounds.start[axis]);
    patch.stop[axis] = std::min(patch.stop[axis], bounds.stop[axis]);
  }
  return patch;
}

}  // namespace

Patch CorrectionTile::grown(const Patch& patch, int margin) const {
  Patch result;
  for (int axis = 0; axis < 3; ++axis) {
    result.start[axis] = std::max(patch.start[axis] - margin, 0);
    result.stop[axis] = std::min(patch.stop[axis] + margin, grid_.shape[axis]);
  }
  return result;
}

bool CorrectionTile::open(const Box& box) {
  const Index reach = scene_.wide_radii.back();
  for (int axis = 0; axis < 3; ++axis) {
    const Index stop = box.start[axis] + box.shape[axis];
    origin_[axis] = std::max<Index>(box.start[axis] - reach, 0);
    grid_.shape[axis] = int(std::min(stop + reach, scene_.ensemble.shape[axis]) - origin_[axis]);
    inner_.start[axis] = int(box.start[axis] - origin_[axis]);
    inner_.stop[axis] = int(stop - origin_[axis]);
  }
  grid_.row_step = grid_.shape[2] + lanes;
  grid_.plane_step = grid_.row_step * grid_.shape[1];
  load();
  list_labels();
  if (labels_.size() < 2) return false;
  find_rivals();
  return true;
}

void CorrectionTile::load() {
  const Ensemble& ensemble = scene_.ensemble;
  const bool are_labels = ensemble.kind == Kind::labels;
  const Index planes = Index(ensemble.size()) * ensemble.classes;
  const Index needed = grid_.plane_step * grid_.shape[0] + chunk;
  const Index consensus_bytes = item_size(scene_.consensus.dtype);
  if (needed > pixels_) {
    // Lanes past a row's end are computed and dropped, so they must hold harmless values.
    pixels_ = needed, item_bytes_ = are_labels ? item_size(ensemble.dtype) : 1;
    planes_.zeroed(planes * pixels_ * item_bytes_);
    consensus_.zeroed(pixels_ * consensus_bytes);
    marked_.zeroed(are_labels ? planes * pixels_ : 0);
    held_.zeroed(pixels_), total_.zeroed(pixels_);
    contest_ = {holders_.reserve(pixels_), rivals_.reserve(pixels_), strengths_.reserve(pixels_),
                leads_.reserve(pixels_)};
  }
  const int length = grid_.shape[2];
  RowReader reader(ensemble, length);
  for (int z = 0; z < grid_.shape[0]; ++z) {
    checkpoint();
    for (int y = 0; y < grid_.shape[1]; ++y) {
      const Segment row{origin_[0] + z, origin_[1] + y, origin_[2], length};
      const void* const* rows = reader.read(row);
      const Index at = offset(z, y, 0);
      for (Index k = 0; k < planes; ++k) {
        if (are_labels) {
          std::memcpy(plane(k) + at * item_bytes_, rows[k], length * item_bytes_);
        } else {
          kernels_.to_supports(rows[k], ensemble.dtype, length, plane(k) + at);
        }
      }
      std::memcpy(&consensus_[at * consensus_bytes], scene_.consensus.at(row),
                  length * consensus_bytes);
    }
  }
}

void CorrectionTile::list_labels() {
  const Ensemble& ensemble = scene_.ensemble;
  labels_.clear();
  if (ensemble.kind != Kind::labels) {
    for (int label = 0; label < std::max(ensemble.classes, 2); ++label) {
      labels_.push_back({label, inner_});
    }
    return;
  }
  const Patch seen = grown(inner_, 1);
  const int first = seen.start[2], length = seen.stop[2] - first;
  std::map<int64_t, Patch> found;
  with_integer(ensemble.dtype, [&](auto type) {
    using T = decltype(type);
    const auto equal = [](const T* a, const T* b, int count) {
      return std::memcmp(a, b, count * sizeof(T)) == 0;
    };
    for (int z = seen.start[0]; z < seen.stop[0]; ++z) {
      for (int y = seen.start[1]; y < seen.stop[1]; ++y) {
        for (int k = 0; k < ensemble.size(); ++k) {
          const T* row = reinterpret_cast<const T*>(plane(k)) + offset(z, y, first);
          if (k > 0 && equal(row, row - pixels_, length)) continue;
          for (int x = 0, end; x < length; x = end) {
            for (end = x + 1; end + 8 <= length && equal(row + end - 1, row + end, 8);) end += 8;
            while (end < length && row[end] == row[x]) ++end;
            include(found.try_emplace(int64_t(row[x]), nowhere).first->second,
                    {{z, y, first + x}, {z + 1, y + 1, first + end}});
          }
        }
      }
    }
  });
  for (const auto& [label, patch] : found) {
    labels_.push_back({label, within(grown(patch, 1), inner_)});
  }
}

void CorrectionTile::mark_held(int64_t label, const Patch& patch) {
  const bool is_object = scene_.is_binary() && label == 1;
  kernels_.mark(grid_, patch, consensus_.data(), scene_.consensus.dtype, is_object ? 0 : label,
                is_object, held_.data());
}

void CorrectionTile::gather_supports(int64_t label, const Patch& patch) {
  const Ensemble& ensemble = scene_.ensemble;
  supports_.clear();
  for (Index k = 0; k < ensemble.size(); ++k) {
    if (ensemble.kind == Kind::labels) {
      kernels_.mark(grid_, patch, plane(k), ensemble.dtype, label, false, &marked_[k * pixels_]);
      supports_.push_back(&marked_[k * pixels_]);
    } else {
      supports_.push_back(plane(scene_.is_binary() ? k : k * ensemble.classes + label));
    }
  }
  kernels_.add_up(grid_, patch, supports_.data(), ensemble.size(), scene_.is_binary() && label == 0,
                  total_.data());
}

void CorrectionTile::find_rivals() {
  const Index first = offset(inner_.start[0], inner_.start[1], 0);
  const Index count = offset(inner_.stop[0] - 1, inner_.stop[1], 0) - first;
  std::fill_n(contest_.holders + first, count, no_label);
  std::fill_n(contest_.rivals + first, count, no_label);
  std::fill_n(contest_.strengths + first, count, 0);
  std::fill_n(contest_.leads + first, count, 0);
  for (int label = 0; label < int(labels_.size()); ++label) {
    checkpoint();
    const auto& [value, patch] = labels_[label];
    mark_held(value, patch);
    gather_supports(value, grown(patch, 1));
    kernels_.compete(grid_, patch, total_.data(), held_.data(), scene_.window, label,
                     columns_.reserve(grid_.row_step), contest_);
  }
  const int votes = scene_.window * full_vote * scene_.ensemble.size();
  settle(votes / votes_per_least_strength);
}

Integral CorrectionTile::integral(Buffer<uint32_t>& memory, const Patch& patch, int margin) const {
  const Patch covered = grown(patch, margin);
  const auto extent = [&](int axis) { return Index(covered.stop[axis] - covered.start[axis]); };
  // Where the patch could grow on the left, windows stay within it.
  const int before = margin - (patch.start[2] - covered.start[2]);
  const Index row_step = round_up(patch.stop[2] - patch.start[2] + 2 * margin + lanes + 1, lanes);
  return {memory.reserve((extent(0) * extent(1) + 1) * row_step), covered, before, row_step};
}

FeatureRows CorrectionTile::find_spots(int label, int rows) {
  Spot* spots = spots_.reserve(pixels_ / lanes + 1);
  const Index count = kernels_.find_spots(grid_, labels_[label].patch, label, contest_, spots);
  const Index points = count * lanes;
  float* extremes = extremes_.reserve(2 * points);
  std::fill_n(extremes, points, 2.0f), std::fill_n(extremes + points, points, -2.0f);
  return {spots,    count,    nullptr,          rows_.reserve(rows * points),
          logits(), extremes, extremes + points};
}

void CorrectionTile::make_features(int label, FeatureRows to, const Described& take) {
  if (to.count == 0) return;
  Patch tight = nowhere;
  for (Index block = 0; block < to.count; ++block) {
    const auto [z, y, x] = to.spots[block];
    include(tight, {{z, y, x}, {z + 1, y + 1, x + lanes}});
  }
  tight = within(tight, labels_[label].patch);
  const int members = scene_.ensemble.size(), own = scene_.member_features();
  const int reach = scene_.wide_radii.back(), near_reach = near_radii[1];
  const float* const weights = to.weights;
  gather_supports(labels_[label].value, grown(tight, reach));

  const Integral of_member = integral(sums_, tight, near_reach);
  for (int k = 0; k < members; ++k) {
    checkpoint();
    const Index first = shared_features + Index(k) * own;
    to.weights = weights ? weights + first : nullptr;
    kernels_.integrate_supports(grid_, supports_[k], of_member);
    kernels_.of_member(grid_, supports_[k], of_member, scene_.is_soft, to);
    if (take) take(first, own);
  }

  const Integral of_total = integral(sums_, tight, reach);
  const Integral of_held = integral(held_sums_, tight, near_reach);
  mark_held(labels_[label].value, of_held.patch);
  kernels_.integrate_total(grid_, total_.data(), of_total);
  kernels_.integrate_supports(grid_, held_.data(), of_held);
  to.weights = weights;
  kernels_.of_ensemble(grid_, total_.data(), of_total, of_held, members, scene_.wide_radii.data(),
                       to);
  if (take) take(0, shared_features);
}

void CorrectionTile::add_to_leads(int label, float bias, const float* weights) {
  FeatureRows to = find_spots(label, 1);
  to.weights = weights;
  std::fill_n(to.rows, to.count * lanes, bias);
  make_features(label, to, nullptr);
  kernels_.add_to_leads(grid_, to, label, contest_);
}

}  // namespace tv
