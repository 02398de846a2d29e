// Sums over pairs of members, and the scores that follow from them.
//
// A pixel adds one term to each pair, and its area to each member. Several of these sums share a
// machine word; adding and subtracting whole words is exact as long as each final sum fits its
// field. The words of one pixel or window form a "cell". Terms and scores are computed with pixels
// in the vector lanes (Word words[layout.words][lanes]), sums with a cell's words in the lanes.
#pragma once

#include "simd/blocks.hpp"
#include "simd/dispatch.hpp"

namespace tv {

enum class Term { both, lesser, same_label, gap, squared_gap, other_label };
enum class Measure { jaccard, dice, match };

// Members form groups of `fields`. A group has a word for each member i up to its own last, and
// that word holds the pair of i with each member of the group. The pair (i, i) is the area of i.
struct PairLayout {
  int members;
  Term term;
  double unit;  // the mass of a pixel that is full foreground
  bool wide;    // 64-bit words, else 32-bit
  int bits;     // of a field
  int fields;
  int words;  // padded to whole cache lines
  // Where members may abstain, a cell has further parts that are laid out like the first. The
  // second is what a pair loses of its areas, or of its mismatch, at pixels where only one speaks.
  // The third, for Measure::match, is what it loses of the greatest possible mismatch.
  int parts, words_per_part;
};

static constexpr Index first_word(int group, int fields) {
  return Index(fields) * group * (group + 1) / 2;
}

// Wide windows also keep the sum of each run of this many columns, and cross a run in one step.
constexpr int column_run = 8;

struct Columns {
  const void* cells;
  const void* runs;  // may be null
  const int32_t* common;
  int width;
};

// The columns whose cells are summed in `cell`.
struct Window {
  int begin, end;
  int64_t common;
  void* cell;
};

struct ScoreInput {
  const void* words;
  const double* common;    // per lane: mass that all members share, which is in no word
  const double* mismatch;  // per lane: the greatest possible sum, for Measure::match
  const double* weights;
  bool weighted;  // whether any weight is not 1
  Measure measure;
  const int32_t* speaks = nullptr;  // [member][lanes]: who judges. Needed if there are parts
};

struct PairKernels {
  // Sets `words` from masses or labels, or adds to them.
  void (*terms)(const PairLayout& layout, const int32_t* values, bool add, void* words);
  // The same for the further parts. `speaks` is laid out like `values`, or null if all speak.
  void (*lost_terms)(const PairLayout& layout, const int32_t* values, const int32_t* speaks,
                     bool add, void* words);
  // cells[where[lane]] += or -= that lane's words. Here and below, `runs` may be null.
  void (*scatter)(const PairLayout& layout, const void* words, const int32_t* where, bool subtract,
                  void* cells, void* runs);
  // cells[x] += or -= source[x], for the listed cells.
  void (*add_cells)(const PairLayout& layout, const void* source, const int32_t* where, int count,
                    bool subtract, void* cells, void* runs);
  // The same for the first `count` cells.
  void (*add_all_cells)(const PairLayout& layout, const void* source, Index count, bool subtract,
                        void* cells);
  // target[x] += or -= source[x], in whole chunks.
  void (*add_bits)(const uint64_t* source, int length, bool subtract, int32_t* target);
  void (*add_counts)(const int32_t* source, int length, bool subtract, int32_t* target);
  // Moves the window to each lane's centre, and gives its sums. `scratch` holds a cell per lane.
  void (*slide)(const PairLayout& layout, const Columns& columns, int radius,
                const int32_t* centres, Window& window, void* scratch, void* words, double* common);
  void (*rough_scores)(const PairLayout& layout, const ScoreInput& input, float* scores,
                       float* areas);
  void (*scores)(const PairLayout& layout, const ScoreInput& input, double* scores, double* areas);
};

TV_DECLARE_KERNELS(PairKernels, pair_kernels)

}  // namespace tv
