// Eight members make one byte of a pattern, so they cost one look-up together.
#include <array>
#include <numeric>

#include "fusion/staple.hpp"

namespace tv {
namespace {

int said_by(const uint8_t* key, size_t member) { return key[member / 8] >> member % 8 & 1; }

// The sum over the members of one term if they say 0, and another if they say 1.
class ByteSums {
 public:
  template <class Term>
  ByteSums(int members, double offset, Term term)
      : bytes_(int(divide_up(members, 8))), offset_(offset), sums_(bytes_ * 256) {
    sums_[0] = offset;
    for (int k = 0; k < members; ++k) {
      double* sums = &sums_[k / 8 * 256];
      const double no = term(k, 0), yes = term(k, 1);
      terms_.push_back({no, yes});
      for (int bit = 1 << k % 8, low = 0; low < bit; ++low) {
        sums[bit + low] = sums[low] + yes;
        sums[low] += no;
      }
    }
  }

  // Without the terms of the `silent` members, which may be null.
  double operator()(const uint8_t* key, const uint8_t* silent) const {
    double sum = 0;
    if (silent) {
      for (size_t k = 0; k < terms_.size(); ++k) sum += silent[k] ? 0 : terms_[k][said_by(key, k)];
      return offset_ + sum;
    }
    for (int b = 0; b < bytes_; ++b) sum += sums_[b * 256 + key[b]];
    return sum;
  }

  const std::vector<double>& tables() const { return sums_; }

 private:
  int bytes_;
  double offset_;
  std::vector<double> sums_;
  std::vector<std::array<double, 2>> terms_;
};

// A chance of 0 rules a label out, whatever the weight. No pattern that occurs rules out both.
ByteSums log_odds(const Confusions& model, const Weights& weights) {
  const auto log_ratio = [](const double* pair) {
    return pair[0] == pair[1] ? 0 : std::log(pair[1]) - std::log(pair[0]);
  };
  return {int(weights.size()), log_ratio(model.prior.data()),
          [&](int k, int said) { return weights[k] * log_ratio(&model.rates[4 * k + 2 * said]); }};
}

struct Posterior {
  double background, foreground;
};

Posterior from_log_odds(double odds) {
  const double ratio = staple::odds_of(-std::abs(odds));
  const double likely = 1 / (1 + ratio), unlikely = ratio * likely;
  return odds > 0 ? Posterior{unlikely, likely} : Posterior{likely, unlikely};
}

// With many patterns, the odds of each byte are worth tabulating: their product needs no exp().
class ByteOdds {
 public:
  ByteOdds(const std::vector<double>& logs, Index patterns) : bytes_(int(logs.size() / 256)) {
    const auto is_moderate = [&](double log) {
      return -std::abs(log) * bytes_ > staple::least_log_odds;
    };
    if (patterns < 2 * Index(logs.size()) || !std::all_of(logs.begin(), logs.end(), is_moderate))
      return;
    for (const double log : logs) odds_.push_back(std::exp(log));
  }

  bool is_usable() const { return !odds_.empty(); }

  Posterior operator()(const uint8_t* key, const uint8_t*) const {
    double odds = odds_[key[0]];
    for (int b = 1; b < bytes_; ++b) odds *= odds_[b * 256 + key[b]];
    const double background = 1 / (1 + odds);
    return {background, odds * background};
  }

 private:
  int bytes_;
  std::vector<double> odds_;
};

// The expected pixels [member][said][true] under estimate(key, silent).
template <class Estimate>
std::vector<double> expect(PatternView patterns, Silent silent, int members, int threads,
                           Estimate estimate) {
  if (silent.flags) {
    const auto add = [&](Index begin, Index end, double* sums) {
      for (Index at = begin; at < end; ++at) {
        const uint8_t *key = patterns.key<uint8_t>(at), *abstains = silent.in(at);
        const Posterior posterior = estimate(key, abstains);
        for (int k = 0; k < members; ++k) {
          const double count = abstains[k] ? 0 : double(patterns.counts[at]);
          double* pair = sums + 4 * k + 2 * said_by(key, k);
          pair[0] += count * posterior.background, pair[1] += count * posterior.foreground;
        }
      }
    };
    return staple::sum_parts(patterns.size, members + 4, 4 * members, threads, add);
  }
  const int bytes = int(divide_up(members, 8));
  std::vector<double> by_byte = staple::sum_parts(
      patterns.size, bytes + 4, bytes * 512, threads, [&](Index begin, Index end, double* sums) {
        for (Index at = begin; at < end; ++at) {
          const uint8_t* key = patterns.key<uint8_t>(at);
          const Posterior posterior = estimate(key, nullptr);
          const double count = double(patterns.counts[at]);
          for (int b = 0; b < bytes; ++b) {
            double* pair = sums + b * 512 + 2 * key[b];
            pair[0] += count * posterior.background;
            pair[1] += count * posterior.foreground;
          }
        }
      });
  // Folding a byte's table in half sums its highest member out.
  std::vector<double> expected(4 * members);
  for (int k = members - 1; k >= 0; --k) {
    double* sums = &by_byte[k / 8 * 512];
    for (int half = 2 << k % 8, at = 0; at < half; ++at) {
      expected[4 * k + at % 2] += sums[at];
      expected[4 * k + 2 + at % 2] += sums[half + at];
      sums[at] += sums[half + at];
    }
  }
  return expected;
}

}  // namespace

StapleFit fit_binary_staple(PatternView patterns, Silent silent, const Weights& weights,
                            Stopping stopping, int threads) {
  const int n = int(weights.size());
  Confusions layout{{0, 0}, {0}, {}, {}};
  for (int row = 1; row <= 2 * n; ++row) {
    layout.starts.push_back(2 * row);
    layout.truths.insert(layout.truths.end(), {0, 1});
  }
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  const ByteSums against(n, 0, [&](int k, int said) { return said ? 0 : weights[k] / total; });
  const ByteSums in_favour(n, 0, [&](int k, int said) { return said ? weights[k] / total : 0; });
  const auto mean_vote =
      expect(patterns, silent, n, threads, [&](const uint8_t* key, const uint8_t* abstains) {
        const double no = against(key, abstains), yes = in_favour(key, abstains);
        return abstains ? Posterior{no / (no + yes), yes / (no + yes)} : Posterior{no, yes};
      });
  for (int at = 0; at < 4 * n; ++at) layout.prior[at / 2 % 2] += weights[at / 4] * mean_vote[at];
  const auto next = [&](const Confusions& model, double& work) {
    const ByteSums odds = log_odds(model, weights);
    work += double(patterns.size) * (2 * (silent.flags ? n : divide_up(n, 8)) + 8);
    const ByteOdds products(odds.tables(), silent.flags ? 0 : patterns.size);
    if (products.is_usable()) return expect(patterns, silent, n, threads, products);
    return expect(patterns, silent, n, threads, [&](const uint8_t* key, const uint8_t* abstains) {
      return from_log_odds(odds(key, abstains));
    });
  };
  return staple::iterate(layout, mean_vote, stopping, next);
}

void binary_posteriors(PatternView patterns, Silent silent, const Weights& weights,
                       const Confusions& model, double* foreground) {
  const ByteSums odds = log_odds(model, weights);
  for (Index at = 0; at < patterns.size; ++at) {
    if (at % 65536 == 0) checkpoint();
    foreground[at] = from_log_odds(odds(patterns.key<uint8_t>(at), silent.in(at))).foreground;
  }
}

}  // namespace tv
