#include "shapes/point_tree.hpp"

#include <algorithm>

#include "base/parallel.hpp"

namespace tv {

Bounds Bounds::of(const Point* begin, const Point* end) {
  Bounds bounds{*begin, *begin};
  for (; begin < end; ++begin) {
    for (int axis = 0; axis < 3; ++axis) {
      bounds.low[axis] = std::min(bounds.low[axis], (*begin)[axis]);
      bounds.high[axis] = std::max(bounds.high[axis], (*begin)[axis]);
    }
  }
  return bounds;
}

PointTree::PointTree(std::vector<Point> points, Spacing spacing)
    : points_(std::move(points)), nodes_{{{}, 0, Index(points_.size())}}, spacing_(spacing) {
  split(0);
}

// Halving the longest side bounds the depth by the bits of the coordinates.
void PointTree::split(Index node) {
  constexpr Index leaf_size = 24;
  const Index begin = nodes_[node].begin, end = nodes_[node].end;
  Point* points = points_.data();
  const Bounds box = nodes_[node].bounds = Bounds::of(points + begin, points + end);
  if (end - begin <= leaf_size) return;
  if (end - begin > 1 << 14) checkpoint();
  const auto side = [&](int axis) { return (box.high[axis] - box.low[axis]) * spacing_[axis]; };
  int axis = side(1) > side(0);
  if (side(2) > side(axis)) axis = 2;
  const int32_t middle = box.low[axis] + (box.high[axis] - box.low[axis]) / 2;
  Index cut = begin;
  for (Index at = begin; at < end; ++at) {
    std::swap(points[at], points[cut]);
    cut += points[cut][axis] <= middle;
  }
  const Index children = nodes_[node].children = Index(nodes_.size());
  nodes_.push_back({{}, begin, cut});
  nodes_.push_back({{}, cut, end});
  split(children);
  split(children + 1);
}

double PointTree::distance(const Point& from, const Bounds& to) const {
  double sum = 0;
  for (int axis = 0; axis < 3; ++axis) {
    const int32_t closest = std::min(std::max(from[axis], to.low[axis]), to.high[axis]);
    const double gap = (from[axis] - closest) * spacing_[axis];
    sum += gap * gap;
  }
  return sum;
}

double PointTree::nearest(const Point& from, double enough, Index& guess) const {
  double best = distance(from, {points_[guess], points_[guess]});
  if (best > enough) search(nodes_[0], from, enough, best, guess);
  return best;
}

void PointTree::search(const Node& node, const Point& from, double enough, double& best,
                       Index& found) const {
  if (!node.children) {
    double least = best;
    Index place = found;
    for (Index at = node.begin; at < node.end; ++at) {
      const double apart = distance(from, {points_[at], points_[at]});
      place = apart < least ? at : place;
      least = std::min(least, apart);
    }
    best = least, found = place;
    return;
  }
  const Node* pair = &nodes_[node.children];
  const double gaps[] = {distance(from, pair[0].bounds), distance(from, pair[1].bounds)};
  const int first = gaps[1] < gaps[0];
  for (const int child : {first, 1 - first}) {
    if (gaps[child] < best && best > enough) search(pair[child], from, enough, best, found);
  }
}

}  // namespace tv
