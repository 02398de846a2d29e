// Division of the patches into classes: over-cluster, merge and polish.
#pragma once

#include "texture/table.hpp"

namespace tv {

// For each axis, the patch before and the one after each patch, or itself if there is none.
struct Neighbours {
  const int32_t* data;
  ptrdiff_t axes, patches;

  const int32_t* before(ptrdiff_t axis) const { return data + 2 * axis * patches; }
  const int32_t* after(ptrdiff_t axis) const { return before(axis) + patches; }
};

// Averages the patches' rows with weights (1, centre, 1) along each axis in turn.
Table pooled(Rows rows, Neighbours neighbours, float centre);

// k-means of the patches, each pooled with its neighbours. See kmeans() for `draws`.
Division split(Rows coordinates, Neighbours neighbours, int count, const double* draws);

// Joins the two classes that are hardest to tell apart, until at most `count` are left.
Division merge(Rows coordinates, Neighbours neighbours, Division division, int count);

// [patch][class]: each class's indicator as far as the textures of the patch and its neighbours
// explain it, by least squares. The columns of `axes` have mean 0 and variance 1, and are
// uncorrelated.
Table resemblance(Rows axes, Neighbours neighbours, const Division& division);

// Moves each patch to the class that it resembles most, unless a class would vanish.
Division polish(Rows axes, Neighbours neighbours, Division division);

// How good a division is. `points` lie at the Hellinger distances of the patches.
double merit(Rows points, Rows axes, Neighbours neighbours, const Division& division);

}  // namespace tv
