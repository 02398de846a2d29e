#include <pybind11/stl.h>

#include <cmath>

#include "bindings/members.hpp"
#include "fusion/joint/geometry.hpp"
#include "fusion/joint/joint_vote.hpp"
#include "fusion/local_vote.hpp"
#include "fusion/region_scores.hpp"
#include "fusion/row_reader.hpp"
#include "fusion/share_vote.hpp"
#include "fusion/value_pairs.hpp"

namespace tv {
namespace {

template <class T>
Index rows_of(const Table<T>& table, Index width) {
  require(table.ndim() == 2 && table.shape(0) > 0 && table.shape(1) == width, "wrong table shape");
  return table.shape(0);
}

BoundEnsemble make_ensemble(const Members& members, Kind kind, const py::dtype& row_dtype,
                            std::vector<double> on, double cutoff) {
  Ensemble ensemble = members.ensemble();
  const Dtype dtype = dtype_of(row_dtype);
  ensemble.kind = kind, ensemble.dtype = dtype, ensemble.cutoff = cutoff;
  ensemble.on = std::move(on);
  require(ensemble.on.size() == ensemble.members.size(), "one on value per member");
  require(cutoff > 0 && cutoff <= 1, "cutoff out of range");
  require((kind == Kind::classes) == members.class_axis().has_value(), "classes need a class axis");
  require(!ensemble.logits || ensemble.is_soft(), "logits give probabilities");
  for (int k = 0; k < ensemble.size(); ++k) {
    const Dtype own = ensemble.members[k].dtype;
    require(ensemble.on[k] >= 0 && ensemble.on[k] <= (item_size(own) == 1 ? 255 : 65535) &&
                (own != Dtype::i8 || ensemble.on[k] < 128) &&
                (own != Dtype::i16 || ensemble.on[k] < 32768),
            "on value out of range");
    const bool readable = dtype == Dtype::f64 || (dtype == Dtype::f32 && own != Dtype::f64) ||
                          (dtype == own && (own == Dtype::u8 || own == Dtype::u16));
    require(ensemble.is_soft()
                ? readable
                : !is_float(dtype) && (kind == Kind::binary) == (dtype == Dtype::boolean),
            "the kind cannot be read as that dtype");
  }
  return {members, std::move(ensemble)};
}

Scoring make_scoring(Distance distance, double low, double high, bool hard) {
  require(0 <= low && low < high && high <= 1, "ramp out of range");
  return {distance, {low, high}, hard};
}

Rule make_rule(Rule::Kind kind, double value, const std::vector<double>& weights) {
  const int n = int(weights.size());
  require(n > 0 && n <= max_members, "too few or too many weights");
  require(kind == Rule::best ? value >= 1 && value <= n : value >= 0 && value <= 1e30, "bad rule");
  check_weights(weights.data(), n);
  return {kind, value, n, weights.data()};
}

Regions make_regions(const Members& members, const std::optional<py::array>& map, Index count) {
  require(count >= 1 && count <= INT32_MAX && (map || count == 1), "bad region count");
  if (!map) return {};
  return {members.map_view(*map), count};
}

py::tuple describe(const ValueRange& range, const std::vector<double>& values = {}) {
  return py::make_tuple(range.least, range.least_positive, range.greatest, range.has_nan,
                        range.has_fraction, values);
}

Table<double> as_table(const std::vector<ValuePair>& pairs) {
  constexpr Index columns = sizeof(ValuePair) / sizeof(double);
  return Table<double>({Index(pairs.size()), columns},
                       reinterpret_cast<const double*>(pairs.data()));
}

py::list survey_members(const Members& members, int threads) {
  std::vector<Holdings> found;
  {
    WithoutGil released;
    found = survey(members.ensemble(), checked(threads));
  }
  py::list described;
  for (const Holdings& each : found) described.append(describe(each.range, each.values));
  return described;
}

py::tuple sample_members(const Members& members, int probes, int finds, int rows, int length) {
  const auto is_small = [](int count) { return count >= 1 && count <= 1 << 16; };
  require(is_small(probes) && is_small(finds) && is_small(rows) && is_small(length),
          "bad sample size");
  Sample sample;
  {
    WithoutGil released;
    sample = sample_value_pairs(members.ensemble(), {probes, finds, rows, length});
  }
  py::list described;
  for (const ValueRange& range : sample.ranges) described.append(describe(range));
  return py::make_tuple(described, as_table(sample.pairs), sample.finds);
}

Table<double> count_pairs(const Members& members, int every, int threads) {
  require(every >= 1, "bad sample size");
  std::vector<ValuePair> pairs;
  {
    WithoutGil released;
    pairs = count_value_pairs(members.ensemble(), every, checked(threads));
  }
  return as_table(pairs);
}

std::vector<py::array> probabilities(const Members& members, int threads) {
  Ensemble ensemble = members.ensemble();
  require(ensemble.logits, "the members are not logits");
  ensemble.dtype = Dtype::f32;
  for (const Array& member : ensemble.members)
    ensemble.dtype = std::max(ensemble.dtype, member.dtype);
  ensemble.on.assign(ensemble.size(), 1);
  const py::dtype dtype(ensemble.dtype == Dtype::f64 ? "f8" : "f4");
  const int axis = members.class_axis().value_or(0);
  std::optional<Index> layers;
  if (members.class_axis()) layers = ensemble.classes;
  std::vector<py::array> arrays;
  std::vector<Array> outputs;
  for (int k = 0; k < ensemble.size(); ++k) {
    arrays.push_back(members.empty(dtype, layers, axis));
    outputs.push_back(members.output_view(arrays.back(), layers, axis));
  }
  {
    WithoutGil released;
    write_probabilities(ensemble, outputs, checked(threads));
  }
  return arrays;
}

void local_vote(const BoundEnsemble& bound, const Scoring& scoring,
                const std::vector<Index>& radius, Rule::Kind kind, double value,
                const std::vector<double>& weights,
                const std::vector<std::pair<Product, py::array>>& targets, double on, int threads) {
  const Rule rule = make_rule(kind, value, weights);
  require(rule.members == bound.ensemble.size(), "one weight per member");
  require(!targets.empty(), "nothing to write");
  std::vector<Output> outputs;
  for (const auto& [product, out] : targets) {
    require(product != Product::winner || (kind == Rule::best && value == 1), "one winner only");
    outputs.push_back(make_output(bound, product, out, on));
  }
  const Shape box = bound.members.reorder(radius);
  WithoutGil released;
  vote_locally(bound.ensemble, scoring, box, rule, outputs, checked(threads));
}

Table<uint64_t> region_sums(const BoundEnsemble& bound, const Scoring& scoring,
                            const std::optional<py::array>& map, Index count, int threads) {
  const Regions regions = make_regions(bound.members, map, count);
  Table<uint64_t> sums({count, Metric(bound.ensemble, scoring).sums_per_region()});
  uint64_t* target = sums.mutable_data();
  {
    WithoutGil released;
    sum_regions(bound.ensemble, scoring, regions, target, checked(threads));
  }
  return sums;
}

py::tuple region_scores(const BoundEnsemble& bound, const Scoring& scoring,
                        const Table<uint64_t>& sums, const std::vector<double>& weights,
                        const std::optional<Table<uint8_t>>& speakers) {
  const Index n = bound.ensemble.size();
  const Index rows = rows_of(sums, Metric(bound.ensemble, scoring).sums_per_region());
  const Index regions = speakers ? rows_of(*speakers, n) : rows;
  require(rows == 1 || rows == regions, "wrong table shape");
  require(speakers.has_value() == bool(bound.ensemble.silence), "speakers go with silence");
  const uint8_t* speaks = flags_of(speakers, regions, n);
  require(Index(weights.size()) == n, "one weight per member");
  Table<double> scores({regions, n}), areas({regions, n});
  double *scores_data = scores.mutable_data(), *areas_data = areas.mutable_data();
  {
    WithoutGil released;
    score_regions(bound.ensemble, scoring, sums.data(), rows, speaks, regions, weights.data(),
                  scores_data, areas_data);
  }
  return py::make_tuple(scores, areas);
}

Table<double> region_shares(Rule::Kind kind, double value, const std::vector<double>& weights,
                            const Table<double>& scores, const Table<double>& areas,
                            const std::optional<Table<uint8_t>>& speakers) {
  const Rule rule = make_rule(kind, value, weights);
  const Index n = rule.members, regions = rows_of(scores, n);
  require(rows_of(areas, n) == regions, "wrong table shape");
  const uint8_t* speaks = flags_of(speakers, regions, n);
  Table<double> shares({regions, n});
  double* target = shares.mutable_data();
  {
    WithoutGil released;
    share_regions(rule, scores.data(), areas.data(), speaks, regions, target);
  }
  return shares;
}

void share_vote(const BoundEnsemble& bound, const std::optional<py::array>& map,
                const Table<double>& shares, Product product, const py::array& out, double on,
                int threads) {
  const Regions regions = make_regions(bound.members, map, rows_of(shares, bound.ensemble.size()));
  check_weights(shares.data(), shares.size());
  require(product <= Product::disagreement, "not a product of a vote by shares");
  const Output output = make_output(bound, product, out, on);
  WithoutGil released;
  vote_by_shares(bound.ensemble, regions, shares.data(), output, checked(threads));
}

Shape joint_radius(const Members& members, const std::vector<Index>& radius) {
  const auto in_range = [](Index value) { return value >= 0 && value <= joint::max_radius; };
  require(std::all_of(radius.begin(), radius.end(), in_range), "a radius is out of range");
  return members.reorder(radius);
}

void joint_vote(const BoundEnsemble& bound, const std::vector<py::array>& images,
                const py::array& target, const std::vector<Index>& patch_radius,
                const std::vector<Index>& search_radius, Product product, const py::array& out,
                double on, int threads) {
  const Members& members = bound.members;
  require(!bound.ensemble.is_soft(), "not binary masks or label maps");
  require(product <= Product::tied, "not a product of the joint vote");
  require(Index(images.size()) == bound.ensemble.size(), "one image per member");
  std::vector<Array> views;
  for (const py::array& image : images) views.push_back(members.view(image));
  views.push_back(members.view(target));
  // A 2D image's missing axis gets place 0.
  const auto places = target.ndim() == 2 ? std::vector<Index>{1, 2} : std::vector<Index>{0, 1, 2};
  const JointOptions options{joint_radius(members, patch_radius),
                             joint_radius(members, search_radius), members.reorder(places)};
  const Output output = make_output(bound, product, out, on);
  WithoutGil released;
  vote_jointly(bound.ensemble, views, options, output, checked(threads));
}

}  // namespace

void register_fusion(py::module_ module) {
  module.attr("MAX_MEMBERS") = max_members;
  module.attr("MAX_CLASSES") = max_classes;
  module.attr("MAX_EXTENT") = max_extent;
  module.attr("MAX_OVERSHOOT") = max_overshoot;
  module.attr("MAX_JOINT_RADIUS") = joint::max_radius;
  module.attr("SCORE_TOLERANCE") = score_tolerance;
  py::enum_<Kind>(module, "Kind")
      .value("binary", Kind::binary)
      .value("labels", Kind::labels)
      .value("probabilities", Kind::probabilities)
      .value("classes", Kind::classes);
  py::enum_<Distance>(module, "Distance")
      .value("jaccard", Distance::jaccard)
      .value("dice", Distance::dice)
      .value("accuracy", Distance::accuracy)
      .value("euclidean", Distance::euclidean);
  py::enum_<Rule::Kind>(module, "Rule")
      .value("best", Rule::best)
      .value("threshold", Rule::threshold)
      .value("power", Rule::power);
  py::enum_<Product>(module, "Product")
      .value("mask", Product::mask)
      .value("probability", Product::probability)
      .value("tied", Product::tied)
      .value("disagreement", Product::disagreement)
      .value("scores", Product::scores)
      .value("winner", Product::winner)
      .value("kept", Product::kept);
  py::class_<Members>(module, "Members")
      .def(py::init<std::vector<py::array>, std::optional<int>, bool>(), py::arg(), py::arg(),
           py::arg("logits") = false)
      .def("probabilities", probabilities)
      .def("silence", &Members::silence)
      .def("empty", &Members::empty)
      .def("can_write", &Members::can_write)
      .def("survey", survey_members)
      .def("sample", sample_members)
      .def("count_pairs", count_pairs);
  py::register_local_exception<UnexpectedValue>(module, "UnexpectedValue", PyExc_ValueError);
  py::class_<BoundEnsemble>(module, "Ensemble").def(py::init(&make_ensemble));
  py::class_<Scoring>(module, "Scoring").def(py::init(&make_scoring));
  module.def("local_vote", local_vote);
  module.def("region_sums", region_sums);
  module.def("region_scores", region_scores, py::arg(), py::arg(), py::arg(), py::arg(),
             py::arg("speakers") = py::none());
  module.def("region_shares", region_shares, py::arg(), py::arg(), py::arg(), py::arg(), py::arg(),
             py::arg("speakers") = py::none());
  module.def("share_vote", share_vote);
  module.def("joint_vote", joint_vote);
}

}  // namespace tv
