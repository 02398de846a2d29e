#include "shapes/outlines.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/parallel.hpp"

namespace tv {
namespace {

// Calls visit(point) for each pixel that mark(z, y, start of the row, marks) sets to 1.
template <class Mark, class Visit>
void each_marked(Point shape, Mark mark, Visit visit) {
  const Index width = shape[2], rows_between_checks = (1 << 16) / (width + 1) + 1;
  std::vector<uint8_t> marks(width + 1);
  for (Index row = 0, rows = Index(shape[0]) * shape[1]; row < rows; ++row) {
    if (row % rows_between_checks == 0) checkpoint();
    const int32_t z = int32_t(row / shape[1]), y = int32_t(row % shape[1]);
    mark(z, y, row * width, marks.data());
    for (Index x = 0; x < width; ++x) {
      if (!marks[x]) {
        const void* next = std::memchr(&marks[x], 1, width - x);
        if (!next) break;
        x = static_cast<const uint8_t*>(next) - marks.data();
      }
      visit(Point{z, y, int32_t(x)}, row * width + x);
    }
  }
}

}  // namespace

Outlines::Outlines(Mask mask, Spacing spacing) : mask_(mask), spacing_(spacing) {
  with_bits(mask.dtype, [&](auto type) { trace<decltype(type)>(); });
}

template <class T>
void Outlines::trace() {
  const T* data = static_cast<const T*>(mask_.data);
  const Point shape = mask_.shape;
  const std::vector<T> outside(shape[2]);
  const auto mark = [&](int32_t z, int32_t y, Index start, uint8_t* __restrict marks) {
    const Index width = shape[2], plane = width * shape[1];
    const T* row = data + start;
    const auto beside = [&](int32_t at, int32_t length, Index step) {
      return length == 1 ? row : at < 0 || at == length ? outside.data() : row + step;
    };
    const T *a = beside(z - 1, shape[0], -plane), *b = beside(z + 1, shape[0], plane);
    const T *c = beside(y - 1, shape[1], -width), *d = beside(y + 1, shape[1], width);
    for (Index x = 1; x < width - 1; ++x) {
      const T v = row[x];
      const T differs =
          (v ^ a[x]) | (v ^ b[x]) | (v ^ c[x]) | (v ^ d[x]) | (v ^ row[x - 1]) | (v ^ row[x + 1]);
      marks[x] = (v != 0) & (differs != 0);
    }
    marks[0] = row[0] != 0, marks[width - 1] = row[width - 1] != 0;
  };
  T label = 0;
  Edge* edge = nullptr;
  if (shape[2] == 0) return;
  each_marked(shape, mark, [&](Point point, Index at) {
    if (!edge || data[at] != label) edge = &edges_[label = data[at]];
    edge->points.push_back(point);
  });
}

std::map<uint64_t, Bounds> Outlines::bounds() const {
  std::map<uint64_t, Bounds> found;
  for (const auto& [label, edge] : edges_) {
    found[label] = Bounds::of(edge.points.data(), edge.points.data() + edge.points.size());
  }
  return found;
}

const PointTree& Outlines::tree(const Edge& edge) const {
  const std::lock_guard lock(edge.building);
  if (!edge.tree) edge.tree.emplace(edge.points, spacing_);
  return *edge.tree;
}

ByLabel Outlines::farthest_from(const Outlines& other, std::optional<double> floor) const {
  return with_bits(mask_.dtype, [&](auto type) { return farthest<decltype(type)>(other, floor); });
}

// The nearest pixel of a shape, seen from outside, lies on its edge. A search ends as soon as it
// cannot raise the maximum, and the neighbouring pixel's answer usually shows that at once.
template <class T>
ByLabel Outlines::farthest(const Outlines& other, std::optional<double> floor) const {
  struct Search {
    const PointTree* tree = nullptr;
    double farthest = 0;
    Index guess = 0;
  };
  std::map<uint64_t, Search> searches;
  for (const auto& entry : edges_) {
    if (other.edges_.count(entry.first)) searches[entry.first];
  }
  const T *own = static_cast<const T*>(mask_.data),
          *others = static_cast<const T*>(other.mask_.data);
  const auto mark = [&](int32_t, int32_t, Index start, uint8_t* __restrict marks) {
    const T *a = own + start, *b = others + start;
    for (Index x = 0, width = mask_.shape[2]; x < width; ++x)
      marks[x] = (a[x] != 0) & (a[x] != b[x]);
  };
  double shared = floor ? *floor * *floor : 0;
  auto current = searches.end();
  each_marked(mask_.shape, mark, [&](Point point, Index at) {
    if (current == searches.end() || current->first != own[at]) current = searches.find(own[at]);
    if (current == searches.end()) return;
    Search& search = current->second;
    if (!search.tree) search.tree = &other.tree(other.edges_.at(current->first));
    const double enough = std::max(search.farthest, shared);
    search.farthest = std::max(enough, search.tree->nearest(point, enough, search.guess));
    if (floor) shared = search.farthest;
  });
  ByLabel found;
  for (const auto& [label, search] : searches) found[label] = std::sqrt(search.farthest);
  return found;
}

std::vector<double> Outlines::edge_distances(const Outlines& other, uint64_t label) const {
  const std::vector<Point>& points = edges_.at(label).points;
  const Edge& target = other.edges_.at(label);
  const PointTree& tree = other.tree(target);
  const double step = *std::min_element(spacing_.begin(), spacing_.end());
  std::vector<double> distances(points.size());
  auto same = target.points.begin();
  for (Index at = 0, guess = 0; at < Index(points.size()); ++at) {
    if (at % 1024 == 0) checkpoint();
    // Both are in memory order, so shared pixels need no search. The rest are a step away or more.
    while (same != target.points.end() && *same < points[at]) ++same;
    if (same != target.points.end() && !(points[at] < *same)) continue;
    distances[at] = std::sqrt(tree.nearest(points[at], step * step, guess));
  }
  return distances;
}

}  // namespace tv
