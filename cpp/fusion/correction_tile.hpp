// One tile of a case with its surroundings, small enough to stay in cache.
#pragma once

#include <functional>
#include <vector>

#include "base/buffer.hpp"
#include "fusion/correction.hpp"

namespace tv {

class CorrectionTile {
 public:
  struct Label {
    int64_t value;
    Patch patch;  // where it can be a holder or a rival
  };
  // Gets the number of the first of some features, and how many of them there are.
  using Described = std::function<void(Index first, int count)>;

  explicit CorrectionTile(const CorrectionCase& scene) : scene_(scene) {}

  // Reads a box of the image and finds its disputes. False if there can be none.
  bool open(const Box& box);

  // `Contest` holds places in this rising list.
  const std::vector<Label>& labels() const { return labels_; }
  const Contest& contest() const { return contest_; }
  const Patch& inner() const { return inner_; }
  const Shape& origin() const { return origin_; }
  Index offset(Index z, Index y, Index x) const {
    return z * grid_.plane_step + y * grid_.row_step + x;
  }

  // Closes the disputes whose rival is weaker than that.
  void settle(int32_t least_strength) { kernels_.settle(grid_, inner_, least_strength, contest_); }

  // The blocks of the disputes to which a label is a party, with room for so many rows.
  FeatureRows find_spots(int label, int rows);
  // Makes their features a few at a time, and calls `take`, if given, after each step.
  void make_features(int label, FeatureRows to, const Described& take);
  void add_to_leads(int label, float bias, const float* weights);

 private:
  Patch grown(const Patch& patch, int margin) const;
  uint8_t* plane(Index number) const { return planes_.data() + number * pixels_ * item_bytes_; }
  void load();
  void list_labels();
  void find_rivals();
  void mark_held(int64_t label, const Patch& patch);
  void gather_supports(int64_t label, const Patch& patch);
  Integral integral(Buffer<uint32_t>& memory, const Patch& patch, int margin) const;

  const CorrectionCase& scene_;
  const CorrectionKernels& kernels_ = correction_kernels();
  Shape origin_{};
  Grid grid_{};
  Patch inner_{};
  Contest contest_{};
  Index pixels_ = 0, item_bytes_ = 1;
  std::vector<Label> labels_;
  std::vector<const uint8_t*> supports_;
  // Label maps as they are, and other members as supports, by member and then class.
  Buffer<uint8_t> planes_;
  Buffer<uint8_t> consensus_, marked_, held_;
  Buffer<int32_t> total_, columns_, holders_, rivals_, strengths_;
  Buffer<uint32_t> sums_, held_sums_;
  Buffer<float> leads_, rows_, extremes_;
  Buffer<Spot> spots_;
};

}  // namespace tv
