// From an image to the histogram of its vote patterns, and from a value per pattern to an image.
#pragma once

#include "fusion/ensemble.hpp"
#include "fusion/pattern_table.hpp"

namespace tv {

// Where members may abstain, a pattern ends in further words, with a bit for each that does.
int pattern_words(const Ensemble& ensemble);

Histogram count_patterns(const Ensemble& ensemble, int threads);

// `values` is [layers][patterns] in the output's dtype. In a mask, pixels where the members agree
// keep their label.
void paint_patterns(const Ensemble& ensemble, PatternView patterns, const void* values, int layers,
                    const Output& output, int threads);

}  // namespace tv
