#include "shapes/thinning.hpp"

#include <bitset>
#include <vector>

#include "base/parallel.hpp"

namespace tv {
namespace {

// The 26 neighbours of a voxel, at bit 9 z + 3 y + x.
using Cube = uint32_t;

constexpr int steps[] = {9, 3, 1};
constexpr Cube middles[] = {0000777000, 0070070070, 0222222222};
constexpr Cube centre = middles[0] & middles[1] & middles[2];

Cube around(const uint8_t* voxel, Index plane, Index row) {
  Cube cube = 0;
  for (int z = 0; z < 3; ++z) {
    for (int y = 0; y < 3; ++y) {
      const uint8_t* at = voxel + (z - 1) * plane + (y - 1) * row;
      cube |= Cube(at[-1] + 2 * at[0] + 4 * at[1]) << (9 * z + 3 * y);
    }
  }
  return cube & ~centre;
}

Cube spread_outwards(Cube cube, int axis) {
  const Cube middle = cube & middles[axis];
  return cube | middle << steps[axis] | middle >> steps[axis];
}

// Whether the corners, edges and faces that the voxel shares have Euler characteristic 1.
bool keeps_euler_number(Cube cube) {
  for (int axis = 0; axis < 3; ++axis) cube = spread_outwards(cube, axis);
  constexpr Cube edges = (middles[0] ^ middles[1] ^ middles[2]) & ~centre;
  return std::bitset<27>(cube ^ edges).count() == 12 + 1;
}

bool is_at_most_one_piece(Cube cube) {
  for (Cube reached = cube & (0 - cube); reached != cube;) {
    Cube grown = reached;
    for (int axis = 0; axis < 3; ++axis) {
      const Cube inwards = (grown << steps[axis] | grown >> steps[axis]) & middles[axis];
      grown = spread_outwards(grown, axis) | inwards;
    }
    if ((grown &= cube) == reached) return false;
    reached = grown;
  }
  return true;
}

}  // namespace

void thin(uint8_t* voxels, std::array<Index, 3> shape) {
  const Index row = shape[2], plane = shape[1] * row, margin = plane + row + 1;
  std::vector<Index> left, doomed;
  for (Index at = margin; at < shape[0] * plane - margin; ++at) {
    if (voxels[at] == 1) left.push_back(at);
  }
  for (bool changed = true; changed;) {
    changed = false;
    // The order of the sides is scikit-image's, so that the skeletons are the same.
    for (const Index side : {-row, row, Index{1}, Index{-1}, plane, -plane}) {
      size_t kept = 0, seen = 0;
      doomed.clear();
      for (const Index at : left) {
        if (seen++ % 65536 == 0) checkpoint();
        left[kept] = at, kept += voxels[at] != 0;
        if (voxels[at] <= voxels[at + side]) continue;
        const Cube cube = around(voxels + at, plane, row);
        const bool is_end = (cube & (cube - 1)) == 0;
        if (!is_end && keeps_euler_number(cube) && is_at_most_one_piece(cube)) doomed.push_back(at);
      }
      left.resize(kept);
      // Removing one voxel can make the next one a bridge.
      for (const Index at : doomed) {
        if (is_at_most_one_piece(around(voxels + at, plane, row))) voxels[at] = 0, changed = true;
      }
    }
  }
}

}  // namespace tv
