#include "fusion/patterns.hpp"

#include <pybind11/stl.h>

#include "bindings/members.hpp"
#include "fusion/rater_tally.hpp"
#include "fusion/staple.hpp"
#include "simd/curve_kernels.hpp"

namespace tv {
namespace {

using Keys = Table<uint64_t>;
using Counts = Table<int64_t>;
using Flags = std::optional<Table<uint8_t>>;
using Model = std::tuple<Table<double>, Table<int64_t>, Table<int32_t>, Table<double>>;

template <class T>
Table<T> to_numpy(std::vector<T>&& values, Index columns = 0) {
  auto* kept = new std::vector<T>(std::move(values));
  const py::capsule owner(kept, [](void* held) { delete static_cast<std::vector<T>*>(held); });
  const Index size = Index(kept->size());
  if (columns == 0) return Table<T>(size, kept->data(), owner);
  return Table<T>({size / columns, columns}, kept->data(), owner);
}

template <class T>
std::vector<T> to_vector(const Table<T>& table) {
  return {table.data(), table.data() + table.size()};
}

template <class Work>
auto without_gil(Work work) {
  WithoutGil released;
  return work();
}

PatternView view_of(const Keys& keys, const Counts* counts = nullptr) {
  require(keys.ndim() == 2 && keys.shape(1) > 0 && keys.shape(0) < INT32_MAX, "bad patterns");
  if (counts) {
    const auto is_count = [](int64_t count) { return count >= 0 && count <= int64_t{1} << 53; };
    require(counts->size() == keys.shape(0), "one count per pattern");
    require(std::all_of(counts->data(), counts->data() + counts->size(), is_count), "bad counts");
  }
  return {keys.data(), counts ? counts->data() : nullptr, keys.shape(0), int(keys.shape(1))};
}

py::tuple to_python(Histogram&& histogram) {
  return py::make_tuple(to_numpy(std::move(histogram.keys), histogram.words),
                        to_numpy(std::move(histogram.counts)));
}

py::tuple to_python(StapleFit&& fit) {
  Confusions& m = fit.model;
  const Model model{to_numpy(std::move(m.prior)), to_numpy(std::move(m.starts)),
                    to_numpy(std::move(m.truths)), to_numpy(std::move(m.rates))};
  return py::make_tuple(model, fit.iterations, fit.converged);
}

Confusions from_python(const Model& arrays, const Weights& weights) {
  const auto& [prior, starts, truths, rates] = arrays;
  Confusions model{to_vector(prior), to_vector(starts), to_vector(truths), to_vector(rates)};
  require(model.starts.size() == weights.size() * model.labels() + 1 && model.starts[0] == 0 &&
              model.starts.back() == truths.size() && truths.size() == rates.size() &&
              std::is_sorted(model.starts.begin(), model.starts.end()),
          "bad model");
  for (size_t row = 0; row + 1 < model.starts.size(); ++row) {
    for (Index at = model.starts[row], last = -1; at < model.starts[row + 1]; ++at) {
      require(last < model.truths[at] && model.truths[at] < model.labels(), "bad model");
      last = model.truths[at];
    }
  }
  return model;
}

void check_bits(PatternView patterns, const Weights& weights) {
  check_weights(weights.data(), Index(weights.size()));
  require(patterns.words == divide_up(Index(weights.size()), 64), "one bit per member");
}

Dtype check_codes(PatternView patterns, const py::dtype& dtype, int labels,
                  const Weights& weights) {
  const Dtype code = dtype_of(dtype);
  const Index n = Index(weights.size());
  check_weights(weights.data(), n);
  require(labels >= 0 && patterns.words == divide_up(n * item_size(code), 8), "one label a member");
  with_bits(code, [&](auto type) {
    const auto* codes = patterns.key<decltype(type)>(0);
    const Index size = patterns.size * patterns.words * 8 / Index(sizeof type);
    for (Index at = 0; at < size; ++at) type = std::max(type, codes[at]);
    require(size == 0 || type < uint64_t(labels), "a label number is out of range");
  });
  return code;
}

Silent silent_of(const Flags& flags, PatternView patterns, const Weights& weights) {
  return {flags_of(flags, patterns.size, Index(weights.size())), Index(weights.size())};
}

py::tuple count(const BoundEnsemble& bound, int threads) {
  return to_python(without_gil([&] { return count_patterns(bound.ensemble, checked(threads)); }));
}

py::tuple merge(const std::vector<std::pair<Keys, Counts>>& histograms) {
  std::vector<PatternView> parts;
  for (const auto& [keys, counts] : histograms) {
    parts.push_back(view_of(keys, &counts));
    require(parts.back().words == parts[0].words, "the patterns differ in width");
  }
  return to_python(without_gil([&] { return merge_histograms(parts); }));
}

void paint(const BoundEnsemble& bound, const Keys& keys, const py::array& values, Product product,
           const py::array& out, double on, int threads) {
  const Ensemble& ensemble = bound.ensemble;
  const PatternView patterns = view_of(keys);
  const Dtype dtype = dtype_of(out.dtype());
  std::optional<Index> layers;
  if (product == Product::mask) {
    require(!is_float(dtype) && (ensemble.kind != Kind::labels || dtype == ensemble.dtype),
            "wrong output dtype");
  } else if (ensemble.kind == Kind::classes && product != Product::tied) {
    layers = ensemble.classes;
  }
  require(patterns.words == pattern_words(ensemble), "the patterns are of another ensemble");
  require(dtype_of(values.dtype()) == dtype && values.flags() & py::array::c_style &&
              values.size() == patterns.size * layers.value_or(1),
          "one value per pattern and layer");
  require(on >= 1 && on <= 65535, "on value out of range");
  const int axis = bound.members.class_axis().value_or(0);
  const Output output{product, bound.members.output_view(out, layers, axis), on};
  const void* data = values.data();
  WithoutGil released;
  paint_patterns(ensemble, patterns, data, int(layers.value_or(1)), output, checked(threads));
}

py::tuple fit_binary(const Keys& keys, const Counts& counts, const Weights& weights,
                     const Stopping& stopping, int threads, const Flags& flags) {
  const PatternView patterns = view_of(keys, &counts);
  const Silent silent = silent_of(flags, patterns, weights);
  check_bits(patterns, weights);
  return to_python(without_gil(
      [&] { return fit_binary_staple(patterns, silent, weights, stopping, checked(threads)); }));
}

py::tuple fit_labels(const Keys& keys, const Counts& counts, const py::dtype& dtype, int labels,
                     const Weights& weights, const Stopping& stopping, int threads,
                     const Flags& flags) {
  const PatternView patterns = view_of(keys, &counts);
  const Silent silent = silent_of(flags, patterns, weights);
  const Dtype code = check_codes(patterns, dtype, labels, weights);
  return to_python(without_gil([&] {
    return fit_label_staple(patterns, silent, code, labels, weights, stopping, checked(threads));
  }));
}

Table<double> decide_binary(const Keys& keys, const Weights& weights, const Model& arrays,
                            const Flags& flags) {
  const PatternView patterns = view_of(keys);
  const Silent silent = silent_of(flags, patterns, weights);
  const Confusions model = from_python(arrays, weights);
  check_bits(patterns, weights);
  require(model.labels() == 2 && model.rates.size() == 4 * weights.size(), "bad model");
  std::vector<double> foreground(patterns.size);
  without_gil([&] { binary_posteriors(patterns, silent, weights, model, foreground.data()); });
  return to_numpy(std::move(foreground));
}

py::tuple decide_labels(const Keys& keys, const py::dtype& dtype, const Weights& weights,
                        const Model& arrays, bool every_label, const Flags& flags) {
  const PatternView patterns = view_of(keys);
  const Silent silent = silent_of(flags, patterns, weights);
  const Confusions model = from_python(arrays, weights);
  const Dtype code = check_codes(patterns, dtype, model.labels(), weights);
  std::vector<uint8_t> tied(patterns.size);
  std::vector<int32_t> best(patterns.size);
  std::vector<double> share(patterns.size), all(every_label ? model.labels() * patterns.size : 0);
  without_gil([&] {
    label_posteriors(patterns, silent, code, weights, model, best.data(), share.data(), tied.data(),
                     every_label ? all.data() : nullptr);
  });
  return py::make_tuple(to_numpy(std::move(best)), to_numpy(std::move(every_label ? all : share)),
                        to_numpy(std::move(tied)));
}

py::tuple tally(const Keys& keys, const Counts& counts, const py::dtype& dtype, int labels,
                int members, const Flags& flags) {
  require(members > 0 && members <= max_members && labels > 0, "too few or too many");
  const PatternView patterns = view_of(keys, &counts);
  require(std::accumulate(patterns.counts, patterns.counts + patterns.size, 0.0) <= 0x1p53,
          "bad counts");
  const Weights equal(members, 1.0);
  const Silent silent = silent_of(flags, patterns, equal);
  const Dtype code = dtype_of(dtype);
  if (code == Dtype::boolean) {
    check_bits(patterns, equal);
    require(labels == 2, "bits are two labels");
  } else {
    check_codes(patterns, dtype, labels, equal);
  }
  RaterTally found = without_gil([&] { return tally_raters(patterns, silent, code, labels); });
  return py::make_tuple(to_numpy(std::move(found.both)), to_numpy(std::move(found.said)),
                        to_numpy(std::move(found.shares)), to_numpy(std::move(found.observed)));
}

void add_rise(const Table<float>& values, const Table<float>& knots, const Table<float>& slopes,
              Table<float> total) {
  require(values.size() == total.size() && knots.size() == slopes.size() + 1, "bad curve");
  float* sums = total.mutable_data();
  WithoutGil released;
  curve_kernels().add_rise(values.data(), values.size(), knots.data(), slopes.data(), slopes.size(),
                           sums);
}

}  // namespace

void register_patterns(py::module_ module) {
  module.attr("POSTERIOR_TOLERANCE") = posterior_tolerance;
  py::class_<Stopping>(module, "Stopping").def(py::init<double, int, double>());
  module.def("count", count);
  module.def("merge", merge);
  module.def("paint", paint);
  module.def("fit_binary", fit_binary);
  module.def("fit_labels", fit_labels);
  module.def("decide_binary", decide_binary);
  module.def("decide_labels", decide_labels);
  module.def("tally", tally);
  module.def("add_rise", add_rise, py::arg("values"), py::arg("knots"), py::arg("slopes"),
             py::arg("total").noconvert());
}

}  // namespace tv
