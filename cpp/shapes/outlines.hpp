// The edges of a mask's labels, and the distances between those of two masks.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "shapes/point_tree.hpp"

namespace tv {

// Contiguous integers, which someone else owns. A label is known by its bits.
struct Mask {
  const void* data;
  Dtype dtype;
  Point shape;
};

using ByLabel = std::map<uint64_t, double>;

// An edge is the foreground that shares a face with another value or with the image's border. An
// axis of length 1 has no border. The `other` of a method has the same shape, dtype and spacing.
class Outlines {
 public:
  Outlines(Mask mask, Spacing spacing);

  const Mask& mask() const { return mask_; }
  std::map<uint64_t, Bounds> bounds() const;

  // For each label that both hold, how far a pixel of it can be from the other's pixels.
  // With a `floor` it is quicker, and only the greatest of these and the floor is exact.
  ByLabel farthest_from(const Outlines& other, std::optional<double> floor) const;

  // From each pixel of a label's edge to the other's edge. Both must hold the label.
  std::vector<double> edge_distances(const Outlines& other, uint64_t label) const;

 private:
  struct Edge {
    std::vector<Point> points;  // in memory order
    mutable std::optional<PointTree> tree;
    mutable std::mutex building;
  };

  template <class T>
  void trace();
  template <class T>
  ByLabel farthest(const Outlines& other, std::optional<double> floor) const;
  const PointTree& tree(const Edge& edge) const;

  Mask mask_;
  Spacing spacing_;
  std::map<uint64_t, Edge> edges_;
};

}  // namespace tv
