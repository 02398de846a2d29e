#include "simd/correction_kernels.hpp"

#include "simd/lanes.hpp"

namespace tv {
namespace {

TV_INLINE Index offset(const Grid& grid, int z, int y, int x) {
  return z * grid.plane_step + y * grid.row_step + x;
}

// Calls step(z, y, offset of the row's first pixel, its length).
template <class Step>
TV_INLINE void each_row(const Grid& grid, const Patch& patch, Step step) {
  const int x = patch.start[2], length = patch.stop[2] - x;
  for (int z = patch.start[0]; z < patch.stop[0]; ++z) {
    for (int y = patch.start[1]; y < patch.stop[1]; ++y) step(z, y, offset(grid, z, y, x), length);
  }
}

// Calls step(x) up to a multiple of `width`, which spares a scalar tail.
template <int width = lanes, class Step>
TV_INLINE void in_blocks(int length, Step step) {
  for (Index start = 0; start < length; start += width) {
    TV_EACH(i, width) step(start + i);
  }
}

void to_supports(const void* row, Dtype dtype, int length, uint8_t* __restrict supports) {
  if (dtype == Dtype::boolean) {
    const auto* flags = static_cast<const uint8_t*>(row);
    TV_EACH(x, length) supports[x] = flags[x] ? full_vote : 0;
    return;
  }
  with_probability(dtype, [&](auto type) {
    using T = decltype(type);
    const auto* values = static_cast<const T*>(row);
    TV_EACH(x, length) {
      if constexpr (std::is_floating_point_v<T>) {
        const float share = float(least(greatest(T(0), values[x]), T(1)));
        supports[x] = uint8_t(int32_t(share * full_vote + 0.5f));
      } else {
        supports[x] = uint8_t(sizeof(T) == 1 ? values[x] : (values[x] + 128) / 257);
      }
    }
  });
}

void mark(const Grid& grid, const Patch& patch, const void* plane, Dtype dtype, int64_t label,
          bool others, uint8_t* supports) {
  with_bits(dtype, [&](auto type) {
    using T = decltype(type);
    const T wanted = T(label);
    const uint8_t if_equal = others ? 0 : full_vote, if_not = full_vote - if_equal;
    each_row(grid, patch, [=](int, int, Index at, int length) {
      const T* values = static_cast<const T*>(plane) + at;
      uint8_t* row = supports + at;
      in_blocks<chunk>(length, [=](Index x) { row[x] = values[x] == wanted ? if_equal : if_not; });
    });
  });
}

void add_up(const Grid& grid, const Patch& patch, const uint8_t* const* supports, int members,
            bool others, int32_t* total) {
  const int32_t flip = others ? full_vote : 0;
  each_row(grid, patch, [=](int, int, Index at, int length) {
    const int padded = int(round_up(length, chunk));
    int32_t* sums = total + at;
    TV_EACH(x, padded) sums[x] = 0;
    for (int k = 0; k < members; ++k) {
      const uint8_t* own = supports[k] + at;
      TV_EACH(x, padded) sums[x] += own[x] ^ flip;
    }
  });
}

void compete(const Grid& grid, const Patch& patch, const int32_t* total, const uint8_t* held,
             int window, int32_t label, int32_t* columns, const Contest& contest) {
  const int first = greatest(patch.start[2] - 1, 0), stop = least(patch.stop[2] + 1, grid.shape[2]);
  int32_t* sums = columns + 1 + first - patch.start[2];
  each_row(grid, patch, [&](int z, int y, Index at, int length) {
    memset(columns, 0, (length + 2) * sizeof *columns);
    for (int k = greatest(z - 1, 0); k < least(z + 2, grid.shape[0]); ++k) {
      for (int j = greatest(y - 1, 0); j < least(y + 2, grid.shape[1]); ++j) {
        const int32_t* row = total + offset(grid, k, j, first);
        TV_EACH(x, stop - first) sums[x] += row[x];
      }
    }
    int32_t *holders = contest.holders + at, *rivals = contest.rivals + at;
    int32_t* strengths = contest.strengths + at;
    const int32_t* own = total + at;
    const uint8_t* holds = held + at;
    TV_EACH(x, length) {
      const int32_t strength = columns[x] + columns[x + 1] + columns[x + 2] + window * own[x];
      const int32_t as_rival = holds[x] ? -1 : strength;
      holders[x] = holds[x] ? label : holders[x];
      rivals[x] = as_rival >= strengths[x] ? label : rivals[x];
      strengths[x] = greatest(strengths[x], as_rival);
    }
  });
}

void settle(const Grid& grid, const Patch& patch, int32_t least_strength, const Contest& contest) {
  each_row(grid, patch, [=](int, int, Index at, int length) {
    in_blocks(length, [=](Index x) {
      const bool is_open =
          (contest.strengths[at + x] >= least_strength) & (contest.holders[at + x] != no_label);
      contest.holders[at + x] = is_open ? contest.holders[at + x] : no_label;
      contest.rivals[at + x] = is_open ? contest.rivals[at + x] : no_label;
    });
  });
}

Index find_spots(const Grid& grid, const Patch& patch, int32_t label, const Contest& contest,
                 Spot* spots) {
  Index count = 0;
  each_row(grid, patch, [&](int z, int y, Index at, int length) {
    for (int x = 0; x < length; x += lanes) {
      const int32_t *holders = contest.holders + at + x, *rivals = contest.rivals + at + x;
      int32_t is_party[lanes];
      TV_EACH(i, lanes) is_party[i] = (holders[i] == label) | (rivals[i] == label);
      spots[count] = {z, y, patch.start[2] + x};
      count += any_set<lanes>(is_party);
    }
  });
  return count;
}

// The sums up to z and y, indexed from the patch's first x. Both are clamped to the patch.
TV_INLINE uint32_t* sums_before(const Integral& integral, int z, int y) {
  const Patch& patch = integral.patch;
  z = least(z, patch.stop[0]) - patch.start[0], y = least(y, patch.stop[1]) - patch.start[1];
  const Index row = z <= 0 || y <= 0 ? 0 : Index(z - 1) * (patch.stop[1] - patch.start[1]) + y;
  return integral.sums + row * integral.row_step + integral.margin;
}

template <class T>
void integrate(const Grid& grid, const T* plane, const Integral& integral) {
  const int margin = integral.margin, width = int(integral.row_step);
  memset(integral.sums, 0, width * sizeof(uint32_t));
  // Sums along x come first, for all rows: a vector load would wait for scalar stores just made.
  each_row(grid, integral.patch, [&](int z, int y, Index at, int length) {
    uint32_t* row = sums_before(integral, z + 1, y + 1);
    memset(row - margin, 0, (margin + 1) * sizeof *row);
    uint32_t sum = 0;
    for (int x = 0; x < length; ++x) row[x + 1] = sum += uint32_t(plane[at + x]);
    TV_EACH(x, width - margin - length) row[length + x] = sum;
  });
  each_row(grid, integral.patch, [&](int z, int y, Index, int) {
    uint32_t* row = sums_before(integral, z + 1, y + 1) - margin;
    const uint32_t* above = sums_before(integral, z + 1, y) - margin;
    const uint32_t* behind = sums_before(integral, z, y + 1) - margin;
    const uint32_t* both = sums_before(integral, z, y) - margin;
    in_blocks(width, [=](Index x) { row[x] += above[x] + behind[x] - both[x]; });
  });
}

// The mean support in each pixel's window, which ends at the image's border.
TV_INLINE void window_means(const Grid& grid, const Integral& integral, Spot spot, int radius,
                            int members, float* means) {
  const auto [z, y, x] = spot;
  const int left = x - radius - integral.patch.start[2], span = 2 * radius + 1;
  const uint32_t* a = sums_before(integral, z + radius + 1, y + radius + 1) + left;
  const uint32_t* b = sums_before(integral, z + radius + 1, y - radius) + left;
  const uint32_t* c = sums_before(integral, z - radius, y + radius + 1) + left;
  const uint32_t* d = sums_before(integral, z - radius, y - radius) + left;
  const auto extent = [radius](int at, int length) TV_INLINE_LAMBDA {
    return greatest(least(at + radius + 1, length) - greatest(at - radius, 0), 1);
  };
  const int across = members * extent(z, grid.shape[0]) * extent(y, grid.shape[1]);
  const int first = x, width = grid.shape[2];
  const uint32_t *e = a + span, *f = b + span, *g = c + span, *h = d + span;
  TV_EACH(i, lanes) {
    const uint32_t sum = (e[i] - f[i] - g[i] + h[i]) - (a[i] - b[i] - c[i] + d[i]);
    means[i] = float(int32_t(sum)) / float(across * extent(first + i, width));
  }
}

TV_INLINE float centred(float support) { return support * (2.0f / full_vote) - 1; }

// Lanes past the image hold anything, so the place is kept within the table.
TV_INLINE float logit(const float* logits, float support) {
  return logits[int32_t(support + 0.5f) & full_vote];
}

// Calls describe(spot, first point, emit) for each block. emit(f) takes the next feature, f(lane).
template <class Describe>
TV_INLINE void each_spot(const FeatureRows& to, Describe describe) {
  with_flag(to.weights, [&](auto is_weighted) TV_INLINE_LAMBDA {
    for (Index block = 0; block < to.count; ++block) {
      float* row = to.rows + block * lanes;
      const float* weight = to.weights;
      describe(to.spots[block], block * lanes, [&](auto feature) TV_INLINE_LAMBDA {
        float* const target = row;
        if constexpr (is_weighted.value) {
          const float factor = *weight++;
          TV_EACH(i, lanes) target[i] += factor * feature(i);
        } else {
          TV_EACH(i, lanes) target[i] = feature(i);
          row += to.count * lanes;
        }
      });
    }
  });
}

void of_member(const Grid& grid, const uint8_t* supports, const Integral& integral, bool is_soft,
               const FeatureRows& to) {
  each_spot(to, [&](Spot spot, Index point, auto emit) TV_INLINE_LAMBDA {
    const uint8_t* own = supports + offset(grid, spot.z, spot.y, spot.x);
    float values[lanes], means[lanes], *lows = to.least + point, *highs = to.greatest + point;
    // Widened on their own, or the bytes would narrow the vectors of the loops below.
    int32_t levels[lanes];
    TV_EACH(i, lanes) levels[i] = own[i];
    TV_EACH(i, lanes) {
      values[i] = centred(float(levels[i]));
      lows[i] = least(lows[i], values[i]);
      highs[i] = greatest(highs[i], values[i]);
    }
    emit([&](int i) { return values[i]; });
    for (const int radius : near_radii) {
      window_means(grid, integral, spot, radius, 1, means);
      emit([&](int i) { return values[i] - centred(means[i]); });
    }
    if (!is_soft) return;
    emit([&](int i) { return to.logits[levels[i]]; });
    emit([&](int i) { return magnitude(values[i]) - 1; });
  });
}

void of_ensemble(const Grid& grid, const int32_t* total, const Integral& of_total,
                 const Integral& of_held, int members, const int* wide_radii,
                 const FeatureRows& to) {
  each_spot(to, [&](Spot spot, Index point, auto emit) TV_INLINE_LAMBDA {
    const int32_t* sums = total + offset(grid, spot.z, spot.y, spot.x);
    float means[lanes];
    emit([&](int i) { return logit(to.logits, float(sums[i]) / float(members)); });
    emit([&](int i) { return to.least[point + i]; });
    emit([&](int i) { return to.greatest[point + i]; });
    for (int window = 0; window < wide_windows; ++window) {
      window_means(grid, of_total, spot, wide_radii[window], members, means);
      emit([&](int i) { return centred(means[i]); });
      emit([&](int i) { return logit(to.logits, means[i]); });
    }
    for (const int radius : near_radii) {
      window_means(grid, of_held, spot, radius, 1, means);
      emit([&](int i) { return centred(means[i]); });
    }
  });
}

void add_to_leads(const Grid& grid, const FeatureRows& from, int32_t label,
                  const Contest& contest) {
  for (Index block = 0; block < from.count; ++block) {
    const Spot spot = from.spots[block];
    const Index at = offset(grid, spot.z, spot.y, spot.x);
    const float* sums = from.rows + block * lanes;
    const int32_t *holders = contest.holders + at, *rivals = contest.rivals + at;
    float* leads = contest.leads + at;
    TV_EACH(i, lanes) leads[i] += rivals[i] == label ? sums[i] : holders[i] == label ? -sums[i] : 0;
  }
}

}  // namespace

const CorrectionKernels TV_ISA::correction_kernels = {
    to_supports,        mark,      add_up,      compete,     settle, find_spots, integrate<uint8_t>,
    integrate<int32_t>, of_member, of_ensemble, add_to_leads};

}  // namespace tv
