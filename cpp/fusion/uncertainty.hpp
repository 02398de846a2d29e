// Maps of how the members' votes are spread over the labels.
#pragma once

#include <optional>
#include <vector>

#include "fusion/ensemble.hpp"
#include "simd/uncertainty_kernels.hpp"

namespace tv {

// As the bits of the ensemble's dtype; none for a label that this cannot hold.
using Labels = std::vector<std::optional<uint64_t>>;

// `out` is float32. Entropies are in bits.
void map_uncertainty(const Ensemble& ensemble, const std::vector<double>& weights,
                     Measuring measuring, const Array& out, int threads);

// For binary masks and label maps. `out` is float32, with a layer for each label.
void map_label_shares(const Ensemble& ensemble, const std::vector<double>& weights,
                      const Labels& labels, const Array& out, int threads);

}  // namespace tv
