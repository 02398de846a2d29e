// The consensus of instance masks, whose ids mean nothing from one member to the next.
#pragma once

#include <vector>

#include "fusion/objects.hpp"

namespace tv {

// The fused objects. They are kept as runs, so that the caller can pick a dtype that holds them.
class FusedInstances {
 public:
  // Objects are numbered from 1 by their first pixel; `steps` weigh z, y and x in its position.
  // At least one weight is above 0.
  FusedInstances(const Ensemble& ensemble, const std::vector<double>& weights, const Shape& steps,
                 int threads);

  Index size() const { return Index(supports_.size()); }
  // The share of the members' weight that votes on each object.
  const std::vector<double>& supports() const { return supports_; }

  // Fills a plain integer array of the ensemble's shape.
  void write(const Array& out, int threads) const;

 private:
  template <class Visit>
  void each_row(const Band& band, Visit visit) const;

  std::vector<int32_t> order_seeds(Index count, const Shape& steps) const;

  Shape shape_;
  std::vector<Band> bands_;      // their runs hold the numbers of seeds
  std::vector<int32_t> labels_;  // for each seed
  std::vector<double> supports_;
};

}  // namespace tv
