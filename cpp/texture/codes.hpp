// Code images, which describe the texture at each pixel by a byte, and their histograms.
#pragma once

#include <cstdint>
#include <vector>

#include "texture/planes.hpp"

namespace tv {

// Code images whose histograms are laid end to end.
struct Codes {
  // Throws unless each code is below its plane's number of bins.
  Codes(Planes<const uint8_t> planes, const std::vector<int>& bins);

  int total_bins() const { return first_bin.back(); }

  Planes<const uint8_t> planes;
  std::vector<int> first_bin;
};

// From the grey values in plane 0, fills planes 1 to 3: the differences at lags 1 and 3 (64 bins
// each) and the binary pattern (256 bins).
void fill_texture_codes(Planes<uint8_t> codes, int threads);

// out[box][bin] for boxes[box] = {top, left, bottom, right}, which are cut at the image's edge.
void box_histograms(const Codes& codes, const int64_t* boxes, ptrdiff_t count, int threads,
                    uint32_t* out);

}  // namespace tv
