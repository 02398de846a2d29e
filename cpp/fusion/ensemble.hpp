// What is voted on, how it is scored, and what is wanted back.
#pragma once

#include <stdexcept>
#include <vector>

#include "base/array.hpp"
#include "fusion/silence.hpp"
#include "simd/decode_kernels.hpp"

namespace tv {

constexpr int max_members = 1024;
constexpr int max_classes = 65536;
constexpr Index max_extent = 1 << 29;
// How far rounding may carry a probability past 0 or 1: one step of bfloat16.
constexpr double max_overshoot = 0x1p-7;

enum class Kind { binary, labels, probabilities, classes };

struct Ensemble {
  std::vector<Array> members;
  Shape shape;
  int classes = 1;
  Kind kind;
  Dtype dtype;             // that rows are read as
  std::vector<double> on;  // each member's full foreground, or the highest label; 0 for any
  double cutoff;
  Silence silence;
  bool logits = false;  // the members are floats, whose softmax or sigmoid is voted on

  // All that a pass reads.
  std::vector<Array> arrays() const {
    std::vector<Array> all = members;
    if (silence) all.push_back(silence.groups.map);
    return all;
  }

  int size() const { return int(members.size()); }
  bool is_soft() const { return kind == Kind::probabilities || kind == Kind::classes; }
  // The stored value of probability 1.
  double one() const {
    return !is_soft() || is_float(dtype) ? 1 : dtype == Dtype::u8 ? 255 : 65535;
  }
  double bytes() const { return double(pixel_count(shape)) * size() * classes * item_size(dtype); }
};

// The kind is decided from a sample and checked in the pass that votes. The caller finds the cause.
struct UnexpectedValue : std::invalid_argument {
  UnexpectedValue()
      : std::invalid_argument("a member holds a value that its kind does not allow") {}
};

enum class Distance { jaccard, dice, accuracy, euclidean };

struct Scoring {
  Distance distance = Distance::jaccard;
  Ramp ramp{0, 1};
  bool hard = true;  // score each member's own labels, not its masses
};

// `tied` flags the pixels at which the voters differ, and no label has more votes than the next.
enum class Product { mask, probability, tied, disagreement, scores, winner, kept };

// Rows are contiguous. Scores, kept members and per-class probabilities have layers.
struct Output {
  Product product;
  Array array;
  double on = 1;  // foreground in a binary mask
};

}  // namespace tv
