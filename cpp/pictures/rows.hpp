// The steps on the rows of a picture that its decoders take slowly. Masks are mostly flat, and
// both steps pass over flat stretches in blocks.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tv {

// Undoes the filters of a PNG. Each row of `data` is a filter's number and then `width` bytes, and
// the rows end up side by side at its start. False if some number is no filter's.
bool unfilter(uint8_t* data, size_t height, size_t width, size_t pixel_bytes);

// One value for each RGB pixel. False as soon as a pixel is not grey.
bool take_grey(const uint8_t* colours, size_t pixels, uint8_t* grey);

}  // namespace tv
