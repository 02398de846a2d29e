#pragma once

#include <vector>

#include "fusion/pixels.hpp"
#include "fusion/row_reader.hpp"

namespace tv {

// Reads a segment once, and sorts its pixels. Those where the members agree need next to no work:
// they add the same to every score, and their result is known.
class Scanner {
 public:
  Scanner(const Ensemble& ensemble, const Scoring& scoring, int max_length);

  void load(const Segment& segment);
  int length() const { return segment_.length; }

  // Gathers the pixels whose scored values differ. If more than the share `dense` of them do, it
  // takes all, which is quicker to gather. Returns flags for the pixels that are full foreground
  // in all members, or null if there are none.
  const uint8_t* find_mixed(Pixels& mixed, double dense = 1);

  // Writes the result of the pixels in [begin, end) that need no vote.
  void settle(const Output& output, int begin, int end);

  // Gathers the pixels in [begin, end) that do need one.
  void find_open(Product product, int begin, int end, Pixels& open, double dense = 1);

  // Flags for the pixels where the members' own labels differ, and for those where they are all one
  // foreground label (null if there are none). With several labels, `labels` holds that one.
  struct Verdicts {
    const uint8_t *contested, *foreground;
    const void* labels;
    Dtype dtype;
  };
  Verdicts verdicts();

  bool all_open(Product product) const;
  int count_contested();

  // Whether find_mixed already gives all open pixels, in open_format().
  bool open_are_mixed(Product product) const;

  // In place of load(), for passes that need no pixel gathered: how many of at most 255 binary
  // masks are foreground; the overlap of each pair of them; and rows of checked probabilities.
  const uint8_t* count_foreground(const Segment& segment);
  void count_overlaps(const Segment& segment, uint64_t* sums);
  Rows read_probabilities(const Segment& segment);

  // In place of load(), for binary masks: ScanKernels::pack_bits into the caller's rows.
  void pack_bits(const Segment& segment, uint8_t* const* planes, uint8_t* all, uint8_t* any);

  // The members' values in open_format(): for binary masks, planes of eight members a byte.
  Rows open_rows() const { return ensemble_.kind == Kind::binary ? own_labels_ : input_; }

  BlockFormat mixed_format() const;
  BlockFormat open_format() const;

 private:
  Rows read(const Segment& segment, bool copy = false);
  bool load_once(bool copy);
  void find_contested();
  bool gather_flagged(Rows rows, const uint8_t* flags, int begin, int end, double dense,
                      Pixels& pixels);
  void gather_all(Rows rows, int begin, int end, Pixels& pixels);
  const uint8_t* find_mixed_classes(Pixels& mixed);

  const ScanKernels& kernels_ = scan_kernels();
  const Ensemble& ensemble_;
  const bool hard_;
  RowReader reader_;
  // Bits of the least probability that has any mass, has full mass, is foreground; and of the
  // greatest value allowed.
  uint64_t some_bits_ = 1, full_bits_ = 1, cutoff_bits_ = 1, limit_bits_ = ~uint64_t{0};
  std::vector<uint8_t> on_bytes_;

  Segment segment_{};
  Rows input_{};
  Rows own_labels_{};  // bit planes, argmax rows, or the input itself
  std::vector<const void*> derived_rows_, class_rows_;
  Buffer<char> derived_, low_, high_, class_low_, class_high_;
  Buffer<uint8_t> contested_, foreground_, mixed_, full_, common_;
  Buffer<int32_t> positions_;
  Buffer<uint64_t> bit_rows_;
  bool contested_known_ = false, any_foreground_ = false;
  bool mixes_silence_ = false;  // a pixel at which a member abstains is mixed, whatever it holds
};

}  // namespace tv
