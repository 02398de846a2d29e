#include "simd/joint_kernels.hpp"

#include "simd/vectors.hpp"

namespace tv {
namespace {

// Most of a difference in brightness is forgiven, as it may be a bias field and not anatomy. Taking
// 3/4 of the mean off each difference takes 15/16 of its square off their mean square.
constexpr float forgiven_square = 15.0f / 16;
// Added to the diagonal, as a share of its mean.
constexpr double ridge = 0.1;

void to_levels(const double* __restrict values, int length, LevelScale scale,
               Level* __restrict levels) {
  using D = Doubles;
  const auto convert = [=](D::V value) {
    const D::V level = (value - scale.centre) / scale.step;
    const D::V clipped = least(greatest(level, D::all(-scale.limit)), D::all(scale.limit));
    // This rounds half to even, for either sign.
    return level == level ? (clipped + 0x1.8p52) - 0x1.8p52 : D::V{};
  };
  using Wholes = D::Like<int32_t>;
  int x = 0;
  for (; x + D::width <= length; x += D::width) {
    Wholes::store(levels + x, Wholes::from(convert(D::load(values + x))));
  }
  if (x == length) return;
  double rest[D::width] = {};
  for (int p = 0; x + p < length; ++p) rest[p] = values[x + p];
  Wholes::store(levels + x, Wholes::from(convert(D::load(rest))));
}

template <class T>
TV_INLINE auto sum_along(const T* first, int terms, int stride) {
  auto sum = Simd<T>::load(first);
  for (int i = 1; i < terms; ++i) sum += Simd<T>::load(first + i * stride);
  return sum;
}

TV_INLINE void sums_along(const float* values, int length, int terms, int stride, float* sums) {
  for (int i = 0; i < length; i += Floats::width) {
    Floats::store(sums + i, sum_along(values + i, terms, stride));
  }
}

void prepare(const PatchLayout& layout, const Level* window, int planes, int rows, float* scratch,
             SearchImage image) {
  const int plane = layout.plane, length = (rows + layout.height - 1) * layout.row;
  for (int z = 0; z < planes + layout.depth - 1; ++z) {
    TV_EACH(i, length) image.levels[z * plane + i] = window[z * plane + i];
  }
  float *along_z = scratch, *along_x = scratch + plane + chunk;
  for (int z = 0; z < planes; ++z) {
    sums_along(image.levels + z * plane, length, layout.depth, plane, along_z);
    sums_along(along_z, length, layout.width, 1, along_x);
    sums_along(along_x, rows * layout.row, layout.height, layout.row, image.patch_sums + z * plane);
  }
}

// What a plane of squared differences does to the sums along z.
enum class Step { start, grow, slide };

// Takes plane z into `deep`, the sums along z, and writes their sums along y to `tall`.
template <Step step>
TV_INLINE void add_plane(const PatchSearch& search, int shift, int z, int32_t* deep,
                         int32_t* tall) {
  const PatchLayout layout = search.layout;
  const int pitch = search.scratch_row, columns = search.columns + layout.width - 1;
  const int rows = search.rows + layout.height - 1;
  const Index behind = Index(layout.depth) * layout.plane, above = layout.height * pitch;
  for (int x = 0; x < columns; x += Ints::width) {
    const float* target = search.target.levels + z * layout.plane + x;
    const float* atlas = search.atlas.levels + z * layout.plane + x + shift;
    int32_t *cell = deep + x, *result = tall + x;
    const auto squared_difference = [&](Index at) TV_INLINE_LAMBDA {
      const Floats::V difference = Floats::load(atlas + at) - Floats::load(target + at);
      return difference * difference;
    };
    const auto next_row = [&]() TV_INLINE_LAMBDA {
      Floats::V change = squared_difference(0);
      if constexpr (step == Step::slide) change -= squared_difference(-behind);
      Ints::V sum = Ints::from(change);
      if constexpr (step != Step::start) sum += Ints::load(cell);
      Ints::store(cell, sum);
      target += layout.row, atlas += layout.row, cell += pitch;
      return sum;
    };
    Ints::V total{};
    for (int y = 1; y < layout.height; ++y) total += next_row();
    for (int y = layout.height - 1; y < rows; ++y, result += pitch) {
      total += next_row();
      Ints::store(result, total);
      total -= Ints::load(cell - above);
    }
  }
}

// `width` is the patch's, or 0 to look it up.
template <int width>
TV_INLINE void score_plane(const PatchSearch& search, int shift, int z, int32_t rank,
                           const int32_t* tall) {
  const PatchLayout layout = search.layout;
  const float forgiven = forgiven_square / float(layout.size);
  const int32_t cost_mask = ~search.rank_mask;
  const int end = search.first_runs[z + 1];
  const float* target_sums = search.target.patch_sums + z * layout.plane;
  const float* atlas_sums = search.atlas.patch_sums + z * layout.plane + shift;
  const PatchRun* runs = search.runs;
  int32_t* all_best = search.best;
  for (Index i = search.first_runs[z]; i < end; ++i) {
    const Index place = runs[i].place;
    const int32_t* columns = tall + runs[i].cell;
    int32_t* best = all_best + i * lanes;
    TV_EACH_VECTOR(p, Ints) {
      const Floats::V squares =
          Floats::from(sum_along(columns + p, width ? width : layout.width, 1));
      const Floats::V sum =
          Floats::load(atlas_sums + place + p) - Floats::load(target_sums + place + p);
      // Floats that are not negative compare as their bits do.
      const auto cost = same_bits<Ints::V>(squares - sum * sum * forgiven);
      Ints::store(best + p, least(Ints::load(best + p), (cost & cost_mask) | rank));
    }
  }
}

// The offsets take turns on each plane, so that they share its trip into the cache.
void try_offsets(const PatchSearch& search, int shift, const int32_t* ranks, int count) {
  const int depth = search.layout.depth, width = search.layout.width;
  int32_t* tall = search.scratch;
  for (int z = 0; z < search.planes + depth - 1; ++z) {
    for (int i = 0; i < count; ++i) {
      int32_t* deep = tall + (i + 1) * search.scratch_plane;
      if (z == 0 || depth == 1) {
        add_plane<Step::start>(search, shift + i, z, deep, tall);
      } else if (z < depth) {
        add_plane<Step::grow>(search, shift + i, z, deep, tall);
      } else {
        add_plane<Step::slide>(search, shift + i, z, deep, tall);
      }
      const int finished = z - (depth - 1);
      if (finished < 0) continue;
      if (width == 5) {
        score_plane<5>(search, shift + i, finished, ranks[i], tall);
      } else {
        score_plane<0>(search, shift + i, finished, ranks[i], tall);
      }
    }
  }
}

// Packs a patch's rows, and pads them with zeros. Each piece overwrites the excess of the last.
TV_INLINE void pack_patch(const PatchLayout& layout, const Level* corner, Level* packed) {
  constexpr int piece = 8;
  for (int z = 0; z < layout.depth; ++z) {
    const Level* row = corner + z * layout.plane;
    for (int y = 0; y < layout.height; ++y, row += layout.row, packed += layout.width) {
      memcpy(packed, row, piece * sizeof(Level));
      for (int x = piece; x < layout.width; x += piece) {
        memcpy(packed + x, row + x, piece * sizeof(Level));
      }
    }
  }
  memset(packed, 0, chunk / 2 * sizeof(Level));
}

void error_products(const PatchLayout& shared_layout, const Level* target,
                    const Level* const* atlases, int count, Level* scratch, double* products) {
  const PatchLayout layout = shared_layout;
  const int padded = int(round_up(layout.size, chunk / 2));
  const Index stride = padded + chunk / 2;
  Level* wanted = scratch + count * stride;
  pack_patch(layout, target, wanted);
  for (int k = 0; k < count; ++k) pack_patch(layout, atlases[k], scratch + k * stride);
  for (int k = 0; k < count; ++k) {
    Level* errors = scratch + k * stride;
    int32_t sum = 0;
    for (int i = 0; i < padded; ++i) sum += Level(errors[i] - wanted[i]);
    const auto forgiven = Level(3 * sum / (4 * layout.size));
    TV_EACH(i, padded) {
      const auto error = Level(errors[i] - wanted[i] - forgiven);
      errors[i] = error < 0 ? Level(-error) : error;
    }
    memset(errors + layout.size, 0, chunk / 2 * sizeof(Level));
  }
  for (int k = 0; k < count; ++k) {
    for (int j = 0; j <= k; ++j, products += lanes) {
      const Level *a = scratch + k * stride, *b = scratch + j * stride;
      int32_t sum = 0;
      for (int i = 0; i < padded; ++i) sum += a[i] * b[i];
      *products = sum;
    }
  }
}

// One vector's lanes of a block that holds a lower triangle.
struct Triangle {
  double* cells;

  TV_INLINE double* row(Index i) const { return cells + i * (i + 1) / 2 * lanes; }
  TV_INLINE double* at(Index i, Index j) const { return row(i) + j * lanes; }
};

TV_INLINE void square_and_add_ridge(Triangle matrix, const int32_t* speaks, int count) {
  using D = Doubles;
  for (double* cell = matrix.cells; cell < matrix.row(count); cell += lanes) {
    D::store(cell, D::load(cell) * D::load(cell));
  }
  D::V trace{}, speaking{};
  for (int i = 0; i < count; ++i) speaking += D::load(speaks + i * lanes);
  for (int i = 0; i < count; ++i) trace += D::load(matrix.at(i, i));
  // The 1 shares the vote equally where no patch has any error.
  const D::V added = trace * (ridge / greatest(speaking, D::all(1))) + 1;
  for (int i = 0; i < count; ++i) D::store(matrix.at(i, i), D::load(matrix.at(i, i)) + added);
}

// Solves matrix * x = 1, or 0 for those that do not speak. It is positive definite, so elimination
// needs no pivoting.
TV_INLINE void solve_for_ones(Triangle matrix, const int32_t* speaks, int count, double* x) {
  using D = Doubles;
  for (int i = 0; i < count; ++i) D::store(x + i * lanes, D::load(speaks + i * lanes));
  // From the last row up, so that the loops run along rows.
  for (int k = count - 1; k > 0; --k) {
    const double* pivot_row = matrix.row(k);
    const D::V inverse = 1 / D::load(matrix.at(k, k)), right = D::load(x + k * lanes);
    for (int i = 0; i < k; ++i) {
      const D::V factor = D::load(pivot_row + i * lanes) * inverse;
      double* row = matrix.row(i);
      for (int j = 0; j <= i * lanes; j += lanes) {
        D::store(row + j, D::load(row + j) - factor * D::load(pivot_row + j));
      }
      D::store(x + i * lanes, D::load(x + i * lanes) - factor * right);
    }
  }
  for (int i = 0; i < count; ++i) {
    D::V rest = D::load(x + i * lanes);
    for (int j = 0; j < i; ++j) rest -= D::load(matrix.at(i, j)) * D::load(x + j * lanes);
    D::store(x + i * lanes, rest / D::load(matrix.at(i, i)));
  }
}

void solve_weights(double* products, const int32_t* speaks, int count, double* scratch,
                   int32_t* weights) {
  using D = Doubles;
  TV_EACH_VECTOR(p, D) {
    const Triangle matrix{products + p};
    double* x = scratch + p;
    square_and_add_ridge(matrix, speaks + p, count);
    solve_for_ones(matrix, speaks + p, count, x);
    const auto positive = [&](int i) { return greatest(D::load(x + i * lanes), D::V{}); };
    D::V total{};
    for (int i = 0; i < count; ++i) total += positive(i);
    const D::V scale = double(full_weight) / greatest(total, D::all(1e-300));
    for (int i = 0; i < count; ++i) {
      D::store(weights + i * lanes + p, nearest_whole(positive(i) * scale));
    }
  }
}

}  // namespace

const JointKernels TV_ISA::joint_kernels = {to_levels, prepare, try_offsets, error_products,
                                            solve_weights};

}  // namespace tv
