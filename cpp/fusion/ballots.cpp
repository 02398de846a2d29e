#include "fusion/ballots.hpp"

#include "fusion/among_speakers.hpp"

namespace tv {

Ballots::Ballots(const Ensemble& ensemble, const BlockFormat& format, const Output& output)
    : ensemble_(ensemble),
      format_(format),
      output_(output),
      scale_{ensemble.one(), ensemble.cutoff, 1},
      labels_(format.members * lanes),
      values_(Index(format.members) * format.classes * lanes),
      speakers_(format.members) {
  if (ensemble.silence) shares_.reserve(format.members * lanes);
  if (ensemble.is_soft()) {
    with_probability(format.dtype, [&](auto value) {
      std::memcpy(&value, &format.cutoff_bits, sizeof value);
      scale_.least_foreground = value;
    });
  }
  if (ensemble.kind == Kind::classes && output.product == Product::probability) {
    class_means_.reserve(format.classes * lanes);
  }
}

void Ballots::open(const Segment& segment, const Pixels& pixels, int block, int first, int last) {
  segment_ = segment;
  block_ = pixels.values(block);
  positions_ = pixels.positions(block);
  first_ = std::max(first - block * lanes, 0);
  last_ = std::min(last - block * lanes, lanes);
  has_labels_ = ranked_ = false;
  if (ensemble_.silence) speakers_.set(pixels.speakers(block));
}

const int32_t* Ballots::labels() {
  if (!has_labels_) ranked_ = decode_.labels(format_, block_, labels_.data());
  has_labels_ = true;
  return labels_.data();
}

const double* Ballots::values() {
  decode_.doubles(block_, format_.dtype, format_.members * format_.classes, values_.data());
  return values_.data();
}

const double* Ballots::labels_as_doubles() {
  decode_.doubles(labels(), Dtype::i32, format_.members, values_.data());
  return values_.data();
}

const double* Ballots::tie_values() {
  return ensemble_.kind == Kind::probabilities ? values() : labels_as_doubles();
}

Tally& Ballots::count(const double* shares) {
  const int n = format_.members;
  if (ensemble_.silence && !speakers_.are_all()) {
    silence_shares(speakers_, n, shares, shares_.data());
    shares = shares_.data();
  }
  if (ensemble_.kind == Kind::labels || output_.product == Product::disagreement) {
    votes_.plurality(shares, labels_as_doubles(), n, tally_);
  } else if (ensemble_.kind == Kind::classes) {
    votes_.class_means(shares, values(), n, format_.classes, ensemble_.one(), class_means_.data(),
                       tally_);
  } else {
    votes_.mean(shares, tie_values(), n, scale_, tally_);
  }
  if (output_.product == Product::tied) find_ties(shares);
  return tally_;
}

// Leaves the flags in the tally's labels.
void Ballots::find_ties(const double* shares) {
  const int32_t* own = labels();
  for (int p = 0; p < lanes; ++p) {
    int32_t in_any = 0, in_all = -1;
    for (int k = 0; k < format_.members && tally_.lead[p] <= tally_tolerance; ++k) {
      if (shares[k * lanes + p] > 0) in_any |= own[k * lanes + p], in_all &= own[k * lanes + p];
    }
    tally_.label[p] = (in_any & ~in_all) != 0;
  }
}

bool Ballots::leads_by(const double* needed) const {
  bool leads = true;
  for (int p = first_; p < last_; ++p) leads &= tally_.lead[p] > needed[p];
  return leads;
}

void Ballots::write() {
  if (output_.product == Product::mask) return write_mask();
  if (output_.product == Product::tied) return write_layer<bool>(tally_.label);
  if (output_.product == Product::disagreement) {
    for (double& share : tally_.share) share = 1 - share;
  }
  const bool layered = class_means_.data();
  for (int layer = 0; layer < (layered ? format_.classes : 1); ++layer) {
    const double* shares = layered ? &class_means_[layer * lanes] : tally_.share;
    output_.array.dtype == Dtype::f64 ? write_layer<double>(shares, layer)
                                      : write_layer<float>(shares, layer);
  }
}

void Ballots::write_mask() {
  if (output_.on != 1) {
    for (int32_t& label : tally_.label) label *= int32_t(output_.on);
  }
  with_bits(output_.array.dtype, [&](auto type) {
    using T = decltype(type);
    if (!ranked_) return write_layer<T>(tally_.label);
    T ids[lanes] = {};
    for (int at = 0; at < format_.members * lanes; ++at) {
      if (labels_[at] == tally_.label[at % lanes])
        ids[at % lanes] = static_cast<const T*>(block_)[at];
    }
    write_layer<T>(ids);
  });
}

}  // namespace tv
