#include "fusion/judge.hpp"

namespace tv {

Judge::Judge(const PairLayout& layout, const Rule& rule, Product product)
    : layout_(layout),
      rule_(rule),
      product_(product),
      // A score is at most n. Each term has under 16 roundings, and each addition one more.
      rough_error_(rule.members * (rule.members + 16) * 0x1p-24f) {
  for (auto* block : {&rough_scores_, &rough_areas_}) block->reserve(rule.members * lanes);
  for (auto* block : {&scores_, &areas_, &shares_}) block->reserve(rule.members * lanes);
}

bool Judge::decide_roughly(const ScoreInput& input, Ballots& ballots) {
  pairs_.rough_scores(layout_, input, rough_scores_.data(), rough_areas_.data());
  if (rule_.kind == Rule::best && rule_.value == 1) {
    return votes_.rough_best(rough_scores_.data(), ballots.labels(), rule_.members, rough_error_,
                             ballots.tally().label);
  }
  double lead_needed[lanes];
  if (!votes_.rough_shares(rule_, rough_scores_.data(), rough_error_, shares_.data(),
                           lead_needed)) {
    return false;
  }
  ballots.count(shares_.data());
  return rule_.kind != Rule::power || ballots.leads_by(lead_needed);
}

void Judge::decide(const ScoreInput& input, Ballots& ballots) {
  if (product_ == Product::mask && decide_roughly(input, ballots)) return ballots.write();
  const int n = rule_.members;
  pairs_.scores(layout_, input, scores_.data(), areas_.data());
  if (product_ == Product::scores) {
    for (int k = 0; k < n; ++k) ballots.write_layer<float>(&scores_[k * lanes], k);
    return;
  }
  const double* values = rule_.kind == Rule::best ? ballots.tie_values() : nullptr;
  votes_.shares(rule_, scores_.data(), areas_.data(), values, shares_.data());
  if (product_ == Product::kept) {
    for (int k = 0; k < n; ++k) ballots.write_layer<bool>(&shares_[k * lanes], k);
  } else if (product_ == Product::winner) {
    double winner[lanes] = {};
    for (int k = 0; k < n; ++k) {
      for (int p = 0; p < lanes; ++p) winner[p] += shares_[k * lanes + p] > 0 ? k : 0.0;
    }
    ballots.write_layer<int16_t>(winner);
  } else {
    ballots.count(shares_.data());
    ballots.write();
  }
}

}  // namespace tv
