// The graphs that propagate() runs on. Each has
//   spread(object, node, level, competition): offers what the object holds to the neighbours;
//   fit(object, node): how well the object suits the node, which settles ties.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <stdexcept>
#include <vector>

namespace tv {

// Pixels or voxels in C order, linked across their faces. With PerLink,
// affinity[object][axis][node] links a node with the next one along the axis. Without, a link is
// the mean of affinity[object][node] at its ends, which integers round down.
template <class Strength, int Axes, bool PerLink>
class GridAffinities {
 public:
  GridAffinities(const std::ptrdiff_t* shape, const Strength* affinity) : affinity_(affinity) {
    for (int axis = Axes - 1; axis >= 0; nodes_ *= shape[axis--]) {
      sides_[axis] = uint32_t(shape[axis]);
      steps_[axis] = nodes_;
    }
  }

  // Takes the whole run of the row that the object reaches at full `level`, and offers from that.
  // Most pixels so never enter the queue.
  template <class Competition>
  void spread(uint32_t object, size_t node, Strength level, Competition& competition) const {
    const Strength *own = links_of(object), *held = competition.strength();
    const auto place = locate(node);
    const size_t row_begin = node - place[last], row_end = row_begin + sides_[last];
    const auto passes = [&](size_t left) { return link(own, left, last) >= level; };
    size_t begin = node, end = node + 1;
    while (begin > row_begin && held[begin - 1] < level && passes(begin - 1)) --begin;
    while (end < row_end && held[end] < level && passes(end - 1)) ++end;
    competition.take(object, begin, node, level);
    competition.take(object, node + 1, end, level);
    if (begin > row_begin && held[begin - 1] <= level) {
      competition.offer(object, begin - 1, std::min(level, link(own, begin - 1, last)));
    }
    if (end < row_end && held[end] <= level) {
      competition.offer(object, end, std::min(level, link(own, end - 1, last)));
    }

    const size_t length = end - begin;
    const auto offer_to_row = [&](size_t first, size_t first_link, int axis) {
      // True while the previous node is sure to be spread from at `level`.
      bool pending = false;
      for (size_t i = 0; i < length; ++i) {
        const size_t next = first + i;
        if (held[next] >= level) {
          pending = false;
          if (held[next] > level || competition.object_at(next) == object) continue;
        } else if (pending && passes(next - 1)) {
          continue;
        }
        const Strength strength = std::min(level, link(own, first_link + i, axis));
        pending = strength == level && held[next] < level;
        competition.offer(object, next, strength);
      }
    };
    for (int axis = 0; axis < last; ++axis) {
      if (place[axis] > 0) offer_to_row(begin - steps_[axis], begin - steps_[axis], axis);
      if (place[axis] + 1 < sides_[axis]) offer_to_row(begin + steps_[axis], begin, axis);
    }
  }

  // Offers a run of one row to the objects that hold its neighbours at `level`.
  template <class Competition>
  void gather(size_t begin, size_t end, Strength level, Competition& competition) const {
    const auto place = locate(begin);
    const auto offer = [&](size_t node, size_t neighbour, int axis) {
      if (competition.strength()[neighbour] != level) return;
      const uint32_t object = competition.object_at(neighbour);
      const Strength strength = link(links_of(object), std::min(node, neighbour), axis);
      competition.offer(object, node, std::min(level, strength));
    };
    if (place[last] > 0) offer(begin, begin - 1, last);
    if (place[last] + (end - begin) < sides_[last]) offer(end - 1, end, last);
    for (int axis = 0; axis < last; ++axis) {
      for (size_t node = begin; node < end; ++node) {
        if (place[axis] > 0) offer(node, node - steps_[axis], axis);
        if (place[axis] + 1 < sides_[axis]) offer(node, node + steps_[axis], axis);
      }
    }
  }

  Strength fit(uint32_t object, size_t node) const {
    const Strength* own = links_of(object);
    if (!PerLink) return own[node];
    const auto place = locate(node);
    Strength best = 0;
    for (int axis = 0; axis < Axes; ++axis) {
      if (place[axis] > 0) best = std::max(best, link(own, node - steps_[axis], axis));
      if (place[axis] + 1 < sides_[axis]) best = std::max(best, link(own, node, axis));
    }
    return best;
  }

 private:
  static constexpr int last = Axes - 1;

  const Strength* links_of(uint32_t object) const {
    return affinity_ + object * nodes_ * (PerLink ? Axes : 1);
  }

  // Between the node and the next one along the axis.
  Strength link(const Strength* own, size_t node, int axis) const {
    if (PerLink) return own[axis * nodes_ + node];
    return Strength((own[node] + own[node + (axis == last ? 1 : steps_[axis])]) / 2);
  }

  std::array<uint32_t, Axes> locate(size_t node) const {
    std::array<uint32_t, Axes> place;
    auto rest = uint32_t(node);
    for (int axis = last; axis > 0; rest /= sides_[axis--]) place[axis] = rest % sides_[axis];
    place[0] = rest;
    return place;
  }

  const Strength* affinity_;
  size_t nodes_ = 1;
  std::array<uint32_t, Axes> sides_;
  std::array<size_t, Axes> steps_;
};

// affinity[object][edge] for directed edges[edge] = {from, to}.
template <class Strength>
class EdgeAffinities {
 public:
  EdgeAffinities(size_t nodes, const uint32_t* edges, size_t edge_count, const Strength* affinity)
      : first_(nodes + 2), links_(edge_count), affinity_(affinity) {
    const std::vector<uint32_t> ends(edges, edges + 2 * edge_count);
    for (const uint32_t end : ends) {
      if (end >= nodes) throw std::invalid_argument("an edge ends outside the graph");
    }
    for (size_t edge = 0; edge < edge_count; ++edge) ++first_[size_t{ends[2 * edge]} + 2];
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    for (size_t edge = 0; edge < edge_count; ++edge) {
      links_[first_[size_t{ends[2 * edge]} + 1]++] = {ends[2 * edge + 1], edge};
    }
  }

  template <class Competition>
  void spread(uint32_t object, size_t node, Strength level, Competition& competition) const {
    for (size_t i = first_[node]; i < first_[node + 1]; ++i) {
      competition.offer(object, links_[i].next, std::min(level, link(object, i)));
    }
  }

  Strength fit(uint32_t object, size_t node) const {
    Strength best = 0;
    for (size_t i = first_[node]; i < first_[node + 1]; ++i) best = std::max(best, link(object, i));
    return best;
  }

 private:
  Strength link(uint32_t object, size_t i) const {
    return affinity_[object * links_.size() + links_[i].edge];
  }

  struct Link {
    uint32_t next;
    size_t edge;
  };
  std::vector<size_t> first_;
  std::vector<Link> links_;
  const Strength* affinity_;
};

}  // namespace tv
