#include "fusion/pair_terms.hpp"

#include <cmath>

namespace tv {
namespace {

PairLayout make_layout(const Metric& metric, bool wide, int bits) {
  const int n = metric.members, fields = std::min((wide ? 64 : 32) / bits, 8);
  const Index words = first_word((n - 1) / fields, fields) + n;
  const int padded = int(round_up(words * metric.parts, wide ? 8 : 16));
  return {n, metric.term, metric.unit, wide, bits, fields, padded, metric.parts, int(words)};
}

}  // namespace

Metric::Metric(const Ensemble& ensemble, const Scoring& scoring)
    : members(ensemble.size()), soft(ensemble.is_soft() && !scoring.hard) {
  const bool labels = !soft && (ensemble.kind == Kind::labels || ensemble.kind == Kind::classes);
  if (scoring.distance == Distance::jaccard || scoring.distance == Distance::dice) {
    term = soft ? Term::lesser : labels ? Term::same_label : Term::both;
    measure = scoring.distance == Distance::jaccard ? Measure::jaccard : Measure::dice;
  } else {
    const bool squared = scoring.distance == Distance::euclidean;
    term = !soft ? Term::other_label : squared ? Term::squared_gap : Term::gap;
    measure = Measure::match;
  }
  parts = !ensemble.silence ? 1 : measure == Measure::match ? 3 : 2;
  unit = soft ? full_mass : 1;
  const int channels = soft ? std::max(1, ensemble.classes - 1) : 1;
  pixel_most = channels * (term == Term::squared_gap ? unit * unit : unit);
}

PairLayout Metric::packed_layout(double pixels) const {
  const int bits = std::ilogb(std::max(1.0, pixels * pixel_most)) + 1;
  if (bits > 64) throw std::length_error("the window is too large for exact sums of this distance");
  return make_layout(*this, bits > 31, bits);
}

PairLayout Metric::plain_layout(bool wide) const {
  return make_layout(*this, wide, wide ? 64 : 31);
}

PairTerms::PairTerms(const Ensemble& ensemble, const Scoring& scoring, const BlockFormat& format,
                     const PairLayout& layout)
    : format_(format),
      layout_(layout),
      ramp_(scoring.ramp),
      soft_(Metric(ensemble, scoring).soft),
      one_(ensemble.one()),
      speakers_(layout.members),
      values_(layout.members * lanes) {
  clear();
}

void PairTerms::compute(const Pixels& pixels, int number, bool add) {
  const void* block = pixels.values(number);
  if (soft_) {
    decode_.masses(block, format_.dtype, format_.members, one_, ramp_, values_.data());
  } else {
    decode_.labels(format_, block, values_.data());
  }
  pairs_.terms(layout_, values_.data(), add, words_.data());
  if (layout_.parts == 1) return;
  speakers_.set(pixels.speakers(number));
  const int32_t* speaks = speakers_.are_all() ? nullptr : speakers_.flags();
  pairs_.lost_terms(layout_, values_.data(), speaks, add, words_.data());
}

}  // namespace tv
