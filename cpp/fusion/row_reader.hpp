#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "fusion/ensemble.hpp"

namespace tv {

// Gives the members' rows in the ensemble's dtype, in place where they already are. Where a member
// abstains it gives the background, whatever is stored. Logits are given as probabilities.
class RowReader {
 public:
  RowReader(const Ensemble& ensemble, int max_length);

  // Rows by member, then class. `copy` also rewrites -0 as 0, and clips probabilities that
  // overshoot.
  const void* const* read(const Segment& segment, bool copy = false);

 private:
  struct SilentRun {
    const uint8_t* speaks;
    int begin, end;
  };

  void find_silent_runs(const Segment& segment);
  bool is_silent_somewhere(int member) const;
  char* own_row(Index row);
  void read_logits(int member, const Segment& segment);
  void silence(int member, int layer, Dtype dtype, char* row) const;
  void copy_plain(int member, int layer, const char* source, int length, char* target) const;
  void convert(int member, int layer, const char* source, int length, char* target,
               bool copy = false);

  const Ensemble& ensemble_;
  Index padded_length_;
  std::vector<bool> in_place_;
  std::vector<const void*> rows_;
  std::vector<SilentRun> silent_runs_;  // of the current segment
  Buffer<char> converted_, packed_, logits_;
  Buffer<float> widened_;
};

// Whether no member's rows need a copy.
bool reads_in_place(const Ensemble& ensemble);

// Writes the probabilities of each member's logits, in the ensemble's dtype.
void write_probabilities(const Ensemble& ensemble, const std::vector<Array>& outputs, int threads);

// A segment length at which all members' rows stay in cache.
int cached_length(const Ensemble& ensemble);

}  // namespace tv
