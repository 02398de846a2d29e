#include "fusion/judge.hpp"

#include "fusion/among_speakers.hpp"
#include "fusion/pair_terms.hpp"

namespace tv {

Judge::Judge(const Ensemble& ensemble, const PairLayout& layout, const Rule& rule,
             const BlockFormat& format, const std::vector<Output>& outputs)
    : layout_(layout),
      rule_(rule),
      soft_(ensemble.is_soft()),
      // A score is at most n. Each term has under 16 roundings, and each addition one more.
      rough_error_(rule.members * (rule.members + 16) * 0x1p-24f),
      has_silence_(ensemble.silence),
      speakers_(rule.members) {
  may_be_rough_ = !has_silence_;
  for (const Output& output : outputs) {
    ballots_.push_back(std::make_unique<Ballots>(ensemble, format, output));
    needs_shares_ |= output.product != Product::scores;
    // Ties among the best are too common for anything but a mask to be settled roughly.
    may_be_rough_ &= rule.kind == Rule::threshold
                         ? output.product != Product::scores
                         : output.product == Product::mask && outputs.size() == 1;
  }
  const Index size = rule.members * lanes;
  if (has_silence_) scratch_.reserve(size);
  for (auto* block : {&rough_scores_, &rough_areas_}) block->reserve(size);
  for (Verdict* verdict : {&verdict_, &quiet_verdict_}) {
    for (auto* block : {&verdict->scores, &verdict->areas, &verdict->shares}) block->reserve(size);
  }
}

void Judge::open(const Segment& segment, const Pixels& pixels, int block, int first, int last) {
  for (const auto& ballots : ballots_) ballots->open(segment, pixels, block, first, last);
  if (has_silence_) speakers_.set(pixels.speakers(block));
}

void Judge::decide(const ScoreInput& input) {
  if (may_be_rough_ && decide_roughly(input, *ballots_[0])) return;
  score(input, verdict_);
  share(verdict_);
  write(verdict_);
}

void Judge::decide_quiet(const ScoreInput& input) {
  if (has_silence_ && !speakers_.are_all()) quiet_known_ = false;
  if (!quiet_known_) {
    Buffer<char> words;
    const double none[lanes] = {};
    ScoreInput empty = input;
    empty.words = words.zeroed(cell_bytes(layout_) * lanes), empty.common = none;
    score(empty, quiet_verdict_);
  }
  if (!quiet_known_ || (soft_ && rule_.kind == Rule::best)) share(quiet_verdict_);
  quiet_known_ = !has_silence_ || speakers_.are_all();
  write(quiet_verdict_);
}

bool Judge::decide_roughly(const ScoreInput& input, Ballots& ballots) {
  const float* scores = rough_scores_.data();
  pairs_.rough_scores(layout_, input, rough_scores_.data(), rough_areas_.data());
  if (rule_.kind == Rule::best && rule_.value == 1) {
    int32_t* label = ballots.tally().label;
    if (!votes_.rough_best(scores, ballots.labels(), rule_.members, rough_error_, label))
      return false;
  } else {
    double lead_needed[lanes];
    double* shares = verdict_.shares.data();
    if (!votes_.rough_shares(rule_, scores, rough_error_, shares, lead_needed)) return false;
    if (rule_.kind != Rule::power) return write(verdict_), true;
    ballots.count(shares);
    if (!ballots.leads_by(lead_needed)) return false;
  }
  ballots.write();
  return true;
}

void Judge::score(const ScoreInput& input, Verdict& verdict) {
  ScoreInput among = input;
  among.speaks = speakers_.flags();
  pairs_.scores(layout_, among, verdict.scores.data(), verdict.areas.data());
  if (has_silence_) rescale_scores(speakers_, rule_.members, rule_.weights, verdict.scores.data());
}

void Judge::share(Verdict& verdict) {
  if (!needs_shares_) return;
  const double* values = rule_.kind == Rule::best ? ballots_[0]->tie_values() : nullptr;
  if (has_silence_) {
    return share_among(speakers_, rule_, verdict.scores.data(), verdict.areas.data(), values,
                       scratch_.data(), verdict.shares.data(), verdict.winner);
  }
  votes_.shares(rule_, verdict.scores.data(), verdict.areas.data(), values, verdict.shares.data(),
                verdict.winner);
}

void Judge::write(const Verdict& verdict) {
  for (const auto& ballots : ballots_) write(verdict, *ballots);
}

void Judge::write(const Verdict& verdict, Ballots& ballots) {
  const int n = rule_.members;
  if (ballots.product() == Product::scores) {
    for (int k = 0; k < n; ++k) ballots.write_layer<float>(&verdict.scores[k * lanes], k);
  } else if (ballots.product() == Product::kept) {
    for (int k = 0; k < n; ++k) ballots.write_layer<bool>(&verdict.shares[k * lanes], k);
  } else if (ballots.product() == Product::winner) {
    ballots.write_layer<int16_t>(verdict.winner);
  } else {
    ballots.count(verdict.shares.data());
    ballots.write();
  }
}

}  // namespace tv
