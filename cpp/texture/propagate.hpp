// Multi-object fuzzy segmentation (Carvalho, Herman and Kong, 2005): seeds compete for the nodes
// of a graph along their strongest chains.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "base/parallel.hpp"
#include "texture/queues.hpp"

namespace tv {

// Zero-filled arrays for the result. owners[object / 8][node] has bit object % 8. labels[node]
// is an owner plus 1: the node's seed, or else the first of the owners that fit it best.
template <class Strength>
struct Ownership {
  size_t nodes;
  uint32_t objects;
  Strength* strength;
  uint8_t* owners;
  uint8_t* labels;

  // Makes the object the only owner of a run of nodes.
  void give(uint32_t object, size_t begin, size_t end, Strength level) const {
    const Ownership out = *this;  // a copy, which the bytes written below cannot alias
    for (size_t node = begin; node < end; ++node) {
      out.strength[node] = level;
      out.labels[node] = uint8_t(object + 1);
    }
    for (uint32_t byte = 0; 8 * byte < out.objects; ++byte) {
      const uint8_t bits = byte == object / 8 ? uint8_t(1 << object % 8) : 0;
      for (size_t node = begin; node < end; ++node) out.owners[byte * out.nodes + node] = bits;
    }
  }
};

// A node that is held this strongly, above any seed, is closed to all objects.
template <class Strength>
constexpr Strength barred = std::numeric_limits<Strength>::max();

struct ObjectsMeet {};

// For Graph, see graphs.hpp. seeds[node] is 0 or an object plus 1.
template <class Graph, class Strength>
class Competition {
 public:
  Competition(const Graph& graph, const uint8_t* seeds, Strength full, Ownership<Strength> out)
      : graph_(graph), seeds_(seeds), full_(full), out_(out), queue_(full) {}

  // A tie at full strength then throws ObjectsMeet, before anything of it is written.
  void stop_if_objects_meet() { may_meet_ = false; }

  void plant(size_t begin, size_t end) {
    for (size_t node = begin; node < end; ++node) {
      if (seeds_[node] == 0 || out_.strength[node] != 0) continue;
      offer(std::min<uint32_t>(seeds_[node], out_.objects) - 1, node, full_);
    }
  }

  void run() {
    Strength level;
    Claim claim;
    for (size_t taken = 1; queue_.pop(level, claim); ++taken) {
      if (taken % 4096 == 0) checkpoint();
      if (out_.strength[claim.node] == level) graph_.spread(claim.object, claim.node, level, *this);
    }
  }

  const Strength* strength() const { return out_.strength; }
  uint32_t object_at(size_t node) const { return out_.labels[node] - 1u; }

  // For a run of nodes that were held more weakly.
  void take(uint32_t object, size_t begin, size_t end, Strength strength) const {
    out_.give(object, begin, end, strength);
  }

  void offer(uint32_t object, size_t node, Strength strength) {
    const Strength held = out_.strength[node];
    if (strength > held) {
      take(object, node, node + 1, strength);
    } else if (strength < held || held == 0 || !share(object, node)) {
      return;
    }
    queue_.push(strength, {uint32_t(node), object});
  }

 private:
  // False if the object is an owner already.
  bool share(uint32_t object, size_t node) const {
    uint8_t& owners = out_.owners[object / 8 * out_.nodes + node];
    if (owners >> object % 8 & 1) return false;
    if (!may_meet_ && out_.strength[node] == full_) throw ObjectsMeet{};
    owners |= uint8_t(1 << object % 8);
    const uint32_t rival = object_at(node);
    const Strength fit = graph_.fit(object, node), rival_fit = graph_.fit(rival, node);
    if (seeds_[node] == 0 && (fit > rival_fit || (fit == rival_fit && object < rival))) {
      out_.labels[node] = uint8_t(object + 1);
    }
    return true;
  }

  const Graph& graph_;
  const uint8_t* seeds_;
  const Strength full_;
  const Ownership<Strength> out_;
  bool may_meet_ = true;
  std::conditional_t<std::is_integral_v<Strength>, BucketQueue, HeapQueue> queue_;
};

// No object enters a node where `inside`, if it is given, is 0.
template <class Graph, class Strength>
void propagate(const Graph& graph, const uint8_t* seeds, const uint8_t* inside, Strength full,
               Ownership<Strength> out) {
  const auto set_outside = [&](Strength strength) {
    for (size_t node = 0; inside && node < out.nodes; ++node) {
      if (!inside[node]) out.strength[node] = strength;
    }
  };
  set_outside(barred<Strength>);
  Competition<Graph, Strength> competition(graph, seeds, full, out);
  competition.plant(0, out.nodes);
  competition.run();
  set_outside(0);
}

}  // namespace tv
