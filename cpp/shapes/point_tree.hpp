// Finds the nearest of a set of pixels.
#pragma once

#include <array>
#include <vector>

#include "base/dtype.hpp"

namespace tv {

using Point = std::array<int32_t, 3>;
using Spacing = std::array<double, 3>;

struct Bounds {
  Point low, high;  // both inclusive

  static Bounds of(const Point* begin, const Point* end);
};

class PointTree {
 public:
  // There must be a point, and none twice.
  PointTree(std::vector<Point> points, Spacing spacing);

  // The squared distance to the nearest point, or to any that is within `enough`, also squared.
  // `guess` is the number of a point to try first, and becomes that of the one found.
  double nearest(const Point& from, double enough, Index& guess) const;

 private:
  struct Node {
    Bounds bounds;
    Index begin, end;
    Index children = 0;  // the first of two, or 0 in a leaf
  };

  void split(Index node);
  void search(const Node& node, const Point& from, double enough, double& best, Index& found) const;
  double distance(const Point& from, const Bounds& to) const;

  std::vector<Point> points_;
  std::vector<Node> nodes_;
  Spacing spacing_;
};

}  // namespace tv
