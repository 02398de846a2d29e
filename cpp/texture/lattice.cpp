#include "texture/lattice.hpp"

#include <limits>
#include <vector>

#include "base/parallel.hpp"
#include "simd/texture_kernels.hpp"

namespace tv {
namespace {

// A fine place lies `share` of the way between two coarse ones.
struct Between {
  ptrdiff_t before, after;
  float share;
};

std::vector<Between> locate(Sampling sampling, ptrdiff_t fine, ptrdiff_t coarse) {
  std::vector<Between> places(fine);
  for (ptrdiff_t i = 0; i < fine; ++i) {
    const double at = std::clamp(sampling.origin + double(i) * sampling.step, 0., coarse - 1.);
    const auto before = ptrdiff_t(at);
    places[i] = {before, std::min(before + 1, coarse - 1), float(at - double(before))};
  }
  return places;
}

// For each row of `fine`, calls finish(above, below, share, row) with the two coarse rows around
// it, already interpolated along z and x. Each coarse value is first passed through `prepare`.
template <class T, class Prepare, class Finish>
void interpolate(Planes<const float> coarse, PerAxis<Sampling> sampling, int threads,
                 Planes<T> fine, Prepare prepare, Finish finish) {
  constexpr ptrdiff_t band = 128;
  const auto slices = locate(sampling[0], fine.depth, coarse.depth);
  const auto rows = locate(sampling[1], fine.height, coarse.height);
  const auto columns = locate(sampling[2], fine.width, coarse.width);
  const ptrdiff_t bands = divide_up(fine.height, band);
  parallel_for(fine.count * fine.depth * bands, threads, [&](ptrdiff_t task, int) {
    const ptrdiff_t plane = task / bands / fine.depth, z = task / bands % fine.depth;
    std::vector<float> narrow(coarse.width), above(fine.width), below(fine.width);
    const auto widen = [&](ptrdiff_t y, std::vector<float>& wide) {
      const float* front = coarse.row(plane, slices[z].before, y);
      const float* back = coarse.row(plane, slices[z].after, y);
      const float depth = slices[z].share;
      for (ptrdiff_t x = 0; x < coarse.width; ++x) {
        narrow[x] = prepare(front[x] + depth * (back[x] - front[x]));
      }
      for (ptrdiff_t x = 0; x < fine.width; ++x) {
        const auto [left, right, share] = columns[x];
        wide[x] = narrow[left] + share * (narrow[right] - narrow[left]);
      }
    };
    const ptrdiff_t top = task % bands * band;
    for (ptrdiff_t y = top; y < std::min(top + band, fine.height); ++y) {
      if (y == top || rows[y].before != rows[y - 1].before) {
        if (y == top || rows[y].before != rows[y - 1].after) widen(rows[y].before, below);
        above.swap(below);
        widen(rows[y].after, below);
      }
      finish(above.data(), below.data(), rows[y].share, fine.row(plane, z, y));
    }
  });
}

}  // namespace

void contrast(float* distances, ptrdiff_t objects, ptrdiff_t places, int threads) {
  constexpr ptrdiff_t piece = 8192;
  parallel_for(divide_up(places, piece), threads, [&](ptrdiff_t task, int) {
    const ptrdiff_t size = std::min(piece, places - task * piece);
    std::vector<float> best(size, std::numeric_limits<float>::infinity()), second(best);
    for (ptrdiff_t object = 0; object < objects; ++object) {
      float* own = distances + object * places + task * piece;
      for (ptrdiff_t i = 0; i < size; ++i) {
        own[i] += 1e-6f;
        second[i] = std::min(second[i], std::max(best[i], own[i]));
        best[i] = std::min(best[i], own[i]);
      }
    }
    for (ptrdiff_t object = 0; object < objects; ++object) {
      float* own = distances + object * places + task * piece;
      for (ptrdiff_t i = 0; i < size; ++i) {
        const float nearest = best[i], next = second[i], rival = own[i] == nearest ? next : nearest;
        own[i] = rival / (rival + own[i]);
      }
    }
  });
}

void blend_in(Planes<const float> coarse, PerAxis<Sampling> sampling, float weight, int threads,
              Planes<float> fine) {
  interpolate(
      coarse, sampling, threads, fine, [](float value) { return value; },
      [weight, width = fine.width](const float* above, const float* below, float share,
                                   float* row) {
        for (ptrdiff_t x = 0; x < width; ++x) {
          row[x] += weight * (above[x] + share * (below[x] - above[x]) - row[x]);
        }
      });
}

void fill_from_lattice(Planes<const float> lattice, PerAxis<int> strides, uint16_t levels,
                       int threads, Planes<uint16_t> out) {
  const auto to_level = [top = float(levels)](float value) {
    const float level = value * top;
    return level > 1 ? (level < top ? level : top) : 1;  // NaN too
  };
  interpolate(lattice, {{{0, 1. / strides[0]}, {0, 1. / strides[1]}, {0, 1. / strides[2]}}},
              threads, out, to_level,
              [&](const float* above, const float* below, float share, uint16_t* row) {
                texture_kernels().blend_rows(above, below, share, out.width, row);
              });
}

}  // namespace tv
