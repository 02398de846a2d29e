// A confusion that the first estimate never shows keeps the chance 0 for ever. So the matrices are
// sparse, a pattern has few possible labels, and the cost hardly depends on how many there are.
#include <numeric>
#include <stdexcept>

#include "fusion/staple.hpp"

namespace tv {
namespace {

// For [row][truth], the place of its rate, or the place after the last if the row leaves it out.
// Empty if that would take too much memory.
std::vector<int32_t> index_rates(const Confusions& model) {
  const Index rows = Index(model.starts.size()) - 1, labels = model.labels();
  if (rows * labels > 1 << 22) return {};
  std::vector<int32_t> places(rows * labels, int32_t(model.truths.size()));
  for (Index row = 0; row < rows; ++row) {
    for (Index at = model.starts[row]; at < model.starts[row + 1]; ++at) {
      places[row * labels + model.truths[at]] = int32_t(at);
    }
  }
  return places;
}

struct LogModel {
  LogModel(const Confusions& model, const Weights& weights)
      : model(model), members(int(weights.size())), prior(model.prior), rates(model.rates) {
    for (double& share : prior) share = std::log(share);
    for (Index k = 0, labels = model.labels(); k < members; ++k) {
      checkpoint();
      for (Index at = model.starts[k * labels]; at < model.starts[(k + 1) * labels]; ++at) {
        rates[at] = rates[at] > 0 ? weights[k] * std::log(rates[at]) : -INFINITY;
      }
    }
    rates.push_back(-INFINITY);
  }

  const Confusions& model;
  int members;
  std::vector<double> prior, rates;
};

// The posterior of one pattern at a time, over the labels that are possible for it.
class Posterior {
 public:
  Posterior(const LogModel& logs, const std::vector<int32_t>& index)
      : logs_(logs),
        index_(index),
        labels_(logs.model.labels()),
        rows_(logs.members),
        shares_(labels_),
        places_(few * logs.members) {}

  template <class Code>
  void compute(const Code* said, const uint8_t* silent) {
    const Confusions& model = logs_.model;
    Row shortest{0, labels_ + 1, 0};
    speaking_ = 0;
    for (int k = 0; k < logs_.members; ++k) {
      if (silent && silent[k]) continue;
      const Index number = Index(k) * labels_ + Index(said[k]);
      const int64_t* start = &model.starts[number];
      const Row row = rows_[speaking_++] = {start[0], int(start[1] - start[0]), number};
      if (row.length < shortest.length) shortest = row;
    }
    if (speaking_ == 0) shortest.length = 0;
    truths_ = model.truths.data() + shortest.start, size_ = shortest.length;
    double* __restrict shares = shares_.data();
    for (int c = 0; c < size_; ++c) shares[c] = logs_.prior[truths_[c]];
    is_indexed() ? add_logs_by_index() : add_logs_by_row();
    double top = -INFINITY, total = 0;
    for (int c = 0; c < size_; ++c) top = std::max(top, shares[c]);
    if (top == -INFINITY) top = 0;
    for (int c = 0; c < size_; ++c) total += shares[c] = staple::odds_of(shares[c] - top);
    const double scale = total > 0 ? 1 / total : 0;
    for (int c = 0; c < size_; ++c) shares[c] *= scale;
  }

  void add_to(double* expected, double count) const {
    const double* __restrict shares = shares_.data();
    if (is_indexed()) {
      for (int c = 0, n = speaking_; c < size_; ++c) {
        const double pixels = count * shares[c];
        for (int k = 0; k < n; ++k) expected[places_[c * n + k]] += pixels;
      }
      return;
    }
    for (int k = 0; k < speaking_; ++k) {
      const Row& row = rows_[k];
      double* __restrict sums = expected + row.start;
      each_entry(row, [&](int c, int at) { sums[at] += count * shares[c]; }, [](int) {});
    }
  }

  int size() const { return size_; }
  int32_t label(int c) const { return truths_[c]; }
  double share(int c) const { return shares_[c]; }

 private:
  struct Row {
    Index start;
    int length;
    Index number;
  };

  // Most patterns have few candidates, and looking those up costs less than searching the rows.
  static constexpr int few = 8;
  bool is_indexed() const { return size_ <= few && !index_.empty(); }

  void add_logs_by_index() {
    const int n = speaking_;
    const double* __restrict rates = logs_.rates.data();
    for (int c = 0; c < size_; ++c) {
      const int32_t* __restrict column = index_.data() + truths_[c];
      int32_t* __restrict places = &places_[c * n];
      double sum = shares_[c];
      for (Index k = 0, labels = labels_; k < n; ++k) {
        sum += rates[places[k] = column[rows_[k].number * labels]];
      }
      shares_[c] = sum;
    }
  }

  void add_logs_by_row() {
    double* __restrict shares = shares_.data();
    for (int k = 0; k < speaking_; ++k) {
      const Row& row = rows_[k];
      const double* __restrict rates = logs_.rates.data() + row.start;
      each_entry(
          row, [&](int c, int at) { shares[c] += rates[at]; },
          [&](int c) { shares[c] = -INFINITY; });
    }
  }

  // Calls found(candidate, place in the row) or missing(candidate).
  template <class Found, class Missing>
  void each_entry(Row row, Found found, Missing missing) const {
    const int32_t* listed = logs_.model.truths.data() + row.start;
    if (size_ == labels_ || listed == truths_) {
      for (int c = 0; c < size_; ++c) found(c, c);
    } else if (row.length == labels_) {
      for (int c = 0; c < size_; ++c) found(c, truths_[c]);
    } else {
      for (int c = 0, at = 0; c < size_; ++c) {
        while (at < row.length && listed[at] < truths_[c]) ++at;
        at < row.length&& listed[at] == truths_[c] ? found(c, at) : missing(c);
      }
    }
  }

  const LogModel& logs_;
  const std::vector<int32_t>& index_;
  const int labels_;
  std::vector<Row> rows_;
  std::vector<double> shares_;
  std::vector<int32_t> places_;
  const int32_t* truths_ = nullptr;
  int size_ = 0, speaking_ = 0;  // `rows_` starts with those of the members that speak
};

class Plurality {
 public:
  Plurality(int labels, const Weights& weights) : weights_(weights), tally_(labels) {}

  // The labels with the most votes.
  template <class Code>
  const std::vector<int32_t>& operator()(const Code* said, const uint8_t* silent) {
    const int n = int(weights_.size());
    double top = 0;
    for (int k = 0; k < n; ++k) {
      if (!silent || !silent[k]) top = std::max(top, tally_[said[k]] += weights_[k]);
    }
    leaders_.clear();
    for (int k = 0; k < n; ++k) {
      if (silent && silent[k]) continue;
      if (tally_[said[k]] >= top - posterior_tolerance) leaders_.push_back(int32_t(said[k]));
      tally_[said[k]] = 0;
    }
    return leaders_;
  }

 private:
  const Weights& weights_;
  std::vector<double> tally_;
  std::vector<int32_t> leaders_;
};

// Lays the model out, and returns the pixel counts of the plurality vote in that layout. Ties are
// left out.
template <class Code>
std::vector<double> first_estimate(PatternView patterns, Silent silent, const Weights& weights,
                                   Confusions& model) {
  const Index labels = model.labels(), n = Index(weights.size());
  std::vector<std::vector<Index>> won(labels);
  Plurality plurality(int(labels), weights);
  for (Index at = 0; at < patterns.size; ++at) {
    if (at % 1024 == 0) checkpoint();
    const Code* said = patterns.key<Code>(at);
    const uint8_t* abstains = silent.in(at);
    for (Index k = 0; k < n; ++k) {
      if (!abstains || !abstains[k])
        model.prior[said[k]] += weights[k] * double(patterns.counts[at]);
    }
    if (const auto& leaders = plurality(said, abstains); leaders.size() == 1)
      won[leaders[0]].push_back(at);
  }
  std::vector<std::vector<std::pair<int32_t, double>>> rows(n * labels);
  for (int32_t truth = 0; truth < labels; ++truth) {
    for (const Index at : won[truth]) {
      if (at % 1024 == 0) checkpoint();
      const Code* said = patterns.key<Code>(at);
      for (Index k = 0; k < n; ++k) {
        if (silent.flags && silent.in(at)[k]) continue;
        auto& row = rows[k * labels + said[k]];
        if (row.empty() || row.back().first != truth) row.emplace_back(truth, 0.0);
        row.back().second += double(patterns.counts[at]);
      }
    }
  }
  std::vector<double> expected;
  model.starts = {0};
  for (const auto& row : rows) {
    const Index start = model.starts.back();
    // A long row is filled up, so that it needs no search.
    const bool full = Index(row.size()) * 4 > labels;
    model.starts.push_back(start + (full ? labels : Index(row.size())));
    model.truths.resize(model.starts.back());
    expected.resize(model.starts.back());
    if (full) std::iota(model.truths.begin() + start, model.truths.end(), 0);
    for (Index at = 0; at < Index(row.size()); ++at) {
      const Index place = start + (full ? row[at].first : at);
      model.truths[place] = row[at].first, expected[place] = row[at].second;
    }
  }
  return expected;
}

template <class Code>
StapleFit fit(PatternView patterns, Silent silent, int labels, const Weights& weights,
              Stopping stopping, int threads) {
  Confusions layout{std::vector<double>(labels), {}, {}, {}};
  const std::vector<double> first = first_estimate<Code>(patterns, silent, weights, layout);
  const Index entries = Index(first.size()), n = Index(weights.size());
  const std::vector<int32_t> index = index_rates(layout);
  const auto next = [&](const Confusions& model, double& work) {
    const LogModel logs(model, weights);
    // One more sum counts the candidates. Rates that are left out add their 0 to it.
    auto expected = staple::sum_parts(patterns.size, 2 * n + 8, entries + 1, threads,
                                      [&](Index begin, Index end, double* sums) {
                                        Posterior posterior(logs, index);
                                        for (Index at = begin; at < end; ++at) {
                                          if (at % 256 == 255) checkpoint();
                                          posterior.compute(patterns.key<Code>(at), silent.in(at));
                                          posterior.add_to(sums, double(patterns.counts[at]));
                                          sums[entries] += posterior.size();
                                        }
                                      });
    work += expected.back() * double(n + 8);
    expected.pop_back();
    return expected;
  };
  return staple::iterate(std::move(layout), first, stopping, next);
}

}  // namespace

StapleFit fit_label_staple(PatternView patterns, Silent silent, Dtype code, int labels,
                           const Weights& weights, Stopping stopping, int threads) {
  return with_bits(code, [&](auto type) {
    return fit<decltype(type)>(patterns, silent, labels, weights, stopping, threads);
  });
}

void label_posteriors(PatternView patterns, Silent silent, Dtype code, const Weights& weights,
                      const Confusions& model, int32_t* best, double* share, uint8_t* tied,
                      double* all) {
  const LogModel logs(model, weights);
  const std::vector<int32_t> index = index_rates(model);
  Posterior posterior(logs, index);
  Plurality plurality(model.labels(), weights);
  if (all) std::fill_n(all, model.labels() * patterns.size, 0.0);
  with_bits(code, [&](auto type) {
    for (Index at = 0; at < patterns.size; ++at) {
      if (at % 256 == 0) checkpoint();
      const auto* said = patterns.key<decltype(type)>(at);
      const uint8_t* abstains = silent.in(at);
      int first = -1, leading = 0;
      bool unanimous = true;
      for (int k = 0; k < logs.members; ++k) {
        if (abstains && abstains[k]) continue;
        first < 0 ? void(first = k) : void(unanimous &= said[k] == said[first]);
      }
      if (first < 0) throw std::invalid_argument("nobody speaks in a pattern");
      posterior.compute(said, abstains);
      double top = 0;
      for (int c = 0; c < posterior.size(); ++c) top = std::max(top, posterior.share(c));
      best[at] = int32_t(said[first]), share[at] = 0;
      for (int c = 0; c < posterior.size(); ++c) {
        if (unanimous ? posterior.label(c) == int32_t(said[first])
                      : posterior.share(c) >= top - posterior_tolerance) {
          best[at] = posterior.label(c), share[at] = posterior.share(c), ++leading;
        }
        if (all) all[posterior.label(c) * patterns.size + at] = posterior.share(c);
      }
      tied[at] = leading > 1;
      if (top > 0) continue;
      // A tied vote can hold confusions that rule out every label. Then the tie stands.
      const std::vector<int32_t>& leaders = plurality(said, abstains);
      tied[at] = leaders.size() > 1;
      best[at] = *std::max_element(leaders.begin(), leaders.end());
      share[at] = 1.0 / double(leaders.size());
      for (const int32_t label : leaders) {
        if (all) all[label * patterns.size + at] = share[at];
      }
    }
  });
}

}  // namespace tv
