// The one pass over the members' rows, which finds and gathers the pixels where they differ.
#pragma once

#include "simd/blocks.hpp"
#include "simd/dispatch.hpp"

namespace tv {

struct Rows {
  const void* const* data;
  int count;
  Dtype dtype;
  int length;
};

struct ScanKernels {
  // Packs rows of bytes, eight to a plane. `all` and `any` get 0 or 1. False if a value is neither
  // 0 nor on[k], unless that is 0.
  bool (*pack_bits)(Rows rows, const uint8_t* on, uint8_t* const* planes, uint8_t* all,
                    uint8_t* any);
  // With the same check: how many of up to 255 rows are not zero at each pixel.
  bool (*count_heads)(Rows rows, const uint8_t* on, uint8_t* counts);
  // With the same check: adds to `sums` the pixels that are not zero in both of rows i <= j, in
  // the order of j. `scratch` holds a word per chunk, for each row and one more.
  bool (*count_overlaps)(Rows rows, const uint8_t* on, uint64_t* scratch, uint64_t* sums);
  // The least and greatest bits at each pixel. False if any exceed `limit`.
  bool (*extremes)(Rows rows, uint64_t limit, void* low, void* high);
  // The last of the rows with the greatest bits. False if any exceed `limit`.
  bool (*argmax)(Rows rows, uint64_t limit, void* high, uint16_t* best);
  // full = low >= full_from; mixed = high >= some_from and not full. True if any pixel is full.
  bool (*split_range)(const void* low, const void* high, Dtype dtype, int length,
                      uint64_t some_from, uint64_t full_from, uint8_t* mixed, uint8_t* full);
  // mixed = low != high; full = one non-zero label. True if any pixel is full.
  bool (*split_labels)(const void* low, const void* high, Dtype dtype, int length, uint8_t* mixed,
                       uint8_t* full);
  // Moves `full` into `common`, or into `mixed` where `common` is taken.
  void (*merge_full)(const uint8_t* full, int length, uint8_t* common, uint8_t* mixed);
  int (*count_flags)(const uint8_t* flags, int length);
  // A word of bits for each chunk of flags.
  void (*pack_flags)(const uint8_t* flags, int length, uint64_t* bits);
  // Lists the set flags in [begin, end), and may write `lanes` entries past them.
  int (*list)(const uint8_t* flags, int begin, int end, int32_t* positions);
  // `positions` rise, and are padded to whole blocks with the last one.
  void (*gather)(Rows rows, const int32_t* positions, int count, void* blocks);
};

TV_DECLARE_KERNELS(ScanKernels, scan_kernels)

}  // namespace tv
