#pragma once

#include "fusion/ensemble.hpp"
#include "fusion/pixels.hpp"
#include "simd/vote_kernels.hpp"

namespace tv {

// The members' values at one block of open pixels: counts them, and writes the result.
class Ballots {
 public:
  Ballots(const Ensemble& ensemble, const BlockFormat& format, const Output& output);

  // Only the pixels [first, last) of `pixels` will be written.
  void open(const Segment& segment, const Pixels& pixels, int block, int first, int last);

  const int32_t* labels();
  // What ranks members of equal score and area.
  const double* tie_values();

  Product product() const { return output_.product; }
  Scale scale() const { return scale_; }
  Tally& count(const double* shares);
  Tally& tally() { return tally_; }
  bool leads_by(const double* needed) const;

  // Writes the tally as the output's product.
  void write();

  // Writes values[lanes] to one layer of the output, whose type is Target.
  template <class Target, class Source>
  void write_layer(const Source* values, int layer = 0) const {
    Target* __restrict row = reinterpret_cast<Target*>(output_.array.at(segment_, layer));
    const int32_t* __restrict x = positions_;
    if (last_ - first_ == lanes && x[lanes - 1] - x[0] == lanes - 1) {
      row += x[0];
      for (int p = 0; p < lanes; ++p) row[p] = Target(values[p]);
    } else {
      for (int p = first_, last = last_; p < last; ++p) row[x[p]] = Target(values[p]);
    }
  }

 private:
  const double* values();
  const double* labels_as_doubles();
  void write_mask();
  void find_ties(const double* shares);

  const DecodeKernels& decode_ = decode_kernels();
  const VoteKernels& votes_ = vote_kernels();
  const Ensemble& ensemble_;
  const BlockFormat format_;
  const Output& output_;
  Scale scale_;

  Segment segment_{};
  const void* block_ = nullptr;
  const int32_t* positions_ = nullptr;
  int first_ = 0, last_ = 0;
  bool has_labels_ = false, ranked_ = false;
  Buffer<int32_t> labels_;
  Buffer<double> values_, class_means_;
  Tally tally_{};
  Speakers speakers_;
  Buffer<double> shares_;  // of the speakers
};

}  // namespace tv
