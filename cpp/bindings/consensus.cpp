#include <pybind11/stl.h>

#include "bindings/members.hpp"
#include "fusion/consensus_vote.hpp"
#include "fusion/region_scores.hpp"

namespace tv {
namespace {

Table<uint64_t> as_table(const std::vector<uint64_t>& values, Index width) {
  return Table<uint64_t>({Index(values.size()) / width, width}, values.data());
}

void check_member_weights(const MemberWeights& weights) {
  require(!weights.empty() && weights.size() <= max_members, "too few or too many weights");
  require(sum_of(weights) > 0 && sum_of(weights) <= most_weight_sum, "a weight is out of range");
}

void check_voters(const Ensemble& ensemble, const MemberWeights& weights) {
  check_member_weights(weights);
  require(int(weights.size()) == ensemble.size(), "one weight per member");
  require(ensemble.cutoff == 0.5, "the consensus vote takes no cutoff");
}

Output consensus_output(const BoundEnsemble& bound, Product product, const py::array& out,
                        double on) {
  require(product == Product::mask || product == Product::probability,
          "not a product of the consensus vote");
  return make_output(bound, product, out, on);
}

// The members of a table of level counts.
int members_of(const Table<uint64_t>& counts) {
  const Index members = counts.ndim() == 2 ? counts.shape(1) - LevelCounts::row_width(0) : 0;
  require(members > 0 && members <= 2 * max_members, "wrong table shape");
  return int(members);
}

MemberWeights consensus_weights(const Table<uint64_t>& sums, const std::vector<double>& priors,
                                bool is_soft, const std::optional<Table<uint8_t>>& meet) {
  const Index n = Index(priors.size());
  require(n > 0 && n <= max_members, "too few or too many weights");
  require(sums.ndim() == 1 && sums.size() == (meet ? 2 : 1) * n * (n + 1) / 2 + 1,
          "wrong table shape");
  check_weights(priors.data(), n);
  require(*std::max_element(priors.begin(), priors.end()) > 0, "no member has any weight");
  return weigh_members(sums.data(), flags_of(meet, n, n), priors, is_soft);
}

Table<uint64_t> consensus_counts(const BoundEnsemble& bound, const MemberWeights& weights,
                                 const std::vector<Index>& before, const std::vector<Index>& after,
                                 int threads) {
  const Ensemble& ensemble = bound.ensemble;
  check_voters(ensemble, weights);
  Box inner{bound.members.reorder(before), ensemble.shape};
  const Shape trailing = bound.members.reorder(after);
  for (int axis = 0; axis < 3; ++axis) {
    for (const Index halo : {inner.start[axis], trailing[axis]}) {
      require(halo >= 0 && halo <= inner.shape[axis], "a halo is out of range");
      inner.shape[axis] -= halo;
    }
  }
  std::vector<uint64_t> rows;
  {
    WithoutGil released;
    rows = count_levels(ensemble, weights, inner, checked(threads)).rows();
  }
  return as_table(rows, LevelCounts::row_width(counted_members(ensemble)));
}

Table<uint64_t> merge_counts(const Table<uint64_t>& counts) {
  const int members = members_of(counts);
  const Index size = counts.shape(0);
  std::vector<uint64_t> rows;
  {
    WithoutGil released;
    LevelCounts merged(members);
    merged.add_rows(counts.data(), size);
    rows = merged.rows();
  }
  return as_table(rows, LevelCounts::row_width(members));
}

Table<uint64_t> consensus_cuts(const Table<uint64_t>& counts, const MemberWeights& weights,
                               bool is_soft) {
  check_member_weights(weights);
  const int members = members_of(counts);
  require(int(weights.size()) == members || 2 * int(weights.size()) == members,
          "one weight per member");
  const Index size = counts.shape(0);
  std::vector<uint64_t> rows;
  {
    WithoutGil released;
    LevelCounts merged(members);
    merged.add_rows(counts.data(), size);
    const Cuts cuts = merged.choose_cuts(weights, is_soft);
    for (Index number = 0; number < cuts.labels().size(); ++number) {
      const uint64_t label = cuts.labels().label(number);
      rows.insert(rows.end(), {label, uint64_t(cuts.of(label))});
    }
  }
  return as_table(rows, 2);
}

void consensus_paint(const BoundEnsemble& bound, const MemberWeights& weights,
                     const Table<uint64_t>& table, Product product, const py::array& out, double on,
                     int threads) {
  check_voters(bound.ensemble, weights);
  require(table.ndim() == 2 && table.shape(1) == 2, "wrong table shape");
  const Output output = consensus_output(bound, product, out, on);
  const uint64_t *row = table.data(), *const end = row + table.size();
  WithoutGil released;
  Cuts cuts;
  for (; row < end; row += 2) {
    require(row[1] <= level_count, "a level is out of range");
    cuts.set(row[0], int(row[1]));
  }
  paint_consensus(bound.ensemble, weights, cuts, output, checked(threads));
}

void consensus_vote(const BoundEnsemble& bound, const MemberWeights& weights, Product product,
                    const py::array& out, double on, int threads) {
  check_voters(bound.ensemble, weights);
  const Output output = consensus_output(bound, product, out, on);
  WithoutGil released;
  vote_by_consensus(bound.ensemble, weights, output, checked(threads));
}

}  // namespace

void register_consensus(py::module_ module) {
  module.def("member_weights", consensus_weights, py::arg(), py::arg(), py::arg(),
             py::arg("meet") = py::none());
  module.def("count_levels", consensus_counts);
  module.def("merge_counts", merge_counts);
  module.def("choose_cuts", consensus_cuts);
  module.def("paint", consensus_paint);
  module.def("vote", consensus_vote);
}

}  // namespace tv
