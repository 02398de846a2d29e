#include <pybind11/numpy.h>
#include <pybind11/stl.h>

#include "bindings/bindings.hpp"
#include "bindings/texture.hpp"
#include "texture/clustering.hpp"

namespace tv {
namespace {

constexpr int max_clusters = 1024;

Rows rows_of(const Array<float>& table) {
  require(table.ndim() == 2 && table.size() > 0, "expected a non-empty table");
  return {table.data(), table.shape(0), table.shape(1)};
}

Neighbours neighbours_of(const Array<int32_t>& array, std::initializer_list<Rows> tables) {
  require(array.ndim() == 3 && array.size() > 0 && array.shape(1) == 2 &&
              all_within<int32_t>(array.data(), array.size(), 0, int32_t(array.shape(2) - 1)),
          "expected two neighbouring patches along each axis");
  for (const Rows rows : tables) require(rows.count == array.shape(2), "expected a row a patch");
  return {array.data(), array.shape(0), array.shape(2)};
}

Division division_of(const std::vector<int>& labels, int count, Neighbours neighbours) {
  require(ptrdiff_t(labels.size()) == neighbours.patches && count >= 1 && count <= max_clusters &&
              all_within(labels.data(), labels.size(), 0, count - 1),
          "expected a class for each patch");
  return {labels, count};
}

std::vector<int> copy_of(const Array<ptrdiff_t>& labels) {
  return {labels.data(), labels.data() + labels.size()};
}

void check_draws(const Array<double>& draws, int count) {
  require(count >= 1 && count <= max_clusters && draws.size() >= 3 * count - 2,
          "expected three draws for each centre");
}

template <class Work>
auto without_gil(Work work) {
  WithoutGil released;
  return work();
}

Array<float> as_array(const Table& table) {
  return Array<float>(Sizes{table.count, table.width}, table.values.data());
}

Array<ptrdiff_t> as_array(const Division& division) {
  Array<ptrdiff_t> labels(ptrdiff_t(division.labels.size()));
  std::copy(division.labels.begin(), division.labels.end(), labels.mutable_data());
  return labels;
}

Array<float> bind_pooled(const Array<float>& values, const Array<int32_t>& links, float centre) {
  const Rows rows = rows_of(values);
  const Neighbours neighbours = neighbours_of(links, {rows});
  return as_array(without_gil([&] { return pooled(rows, neighbours, centre); }));
}

Array<ptrdiff_t> bind_kmeans(const Array<float>& values, int count, const Array<double>& draws) {
  const Rows points = rows_of(values);
  check_draws(draws, count);
  return as_array(
      without_gil([&] { return nearest(points, kmeans(points, count, draws.data())); }));
}

Array<ptrdiff_t> bind_divide(const Array<float>& split_by, const Array<float>& merge_by,
                             const Array<float>& polish_by, const Array<int32_t>& links,
                             int clusters, int count, const Array<double>& draws) {
  const Rows first = rows_of(split_by), second = rows_of(merge_by), axes = rows_of(polish_by);
  const Neighbours neighbours = neighbours_of(links, {first, second, axes});
  check_draws(draws, clusters);
  require(count >= 1, "expected at least one class");
  return as_array(without_gil([&] {
    const Division many = split(first, neighbours, clusters, draws.data());
    return polish(axes, neighbours, merge(second, neighbours, many, count));
  }));
}

Array<float> bind_resemblance(const Array<float>& coordinates, const Array<int32_t>& links,
                              const Array<ptrdiff_t>& labels, int count) {
  const Rows axes = rows_of(coordinates);
  const Neighbours neighbours = neighbours_of(links, {axes});
  const Division division = division_of(copy_of(labels), count, neighbours);
  return as_array(without_gil([&] { return resemblance(axes, neighbours, division); }));
}

double bind_merit(const Array<float>& places, const Array<float>& coordinates,
                  const Array<int32_t>& links, const Array<ptrdiff_t>& labels, int count) {
  const Rows points = rows_of(places), axes = rows_of(coordinates);
  const Neighbours neighbours = neighbours_of(links, {points, axes});
  const Division division = division_of(copy_of(labels), count, neighbours);
  return without_gil([&] { return merit(points, axes, neighbours, division); });
}

}  // namespace

void register_patches(py::module_ module) {
  using namespace py::literals;
  module.def("pooled", bind_pooled, "values"_a, "neighbours"_a, "centre"_a);
  module.def("kmeans", bind_kmeans, "points"_a, "count"_a, "draws"_a);
  module.def("divide", bind_divide, "split_by"_a, "merge_by"_a, "axes"_a, "neighbours"_a,
             "clusters"_a, "count"_a, "draws"_a);
  module.def("resemblance", bind_resemblance, "axes"_a, "neighbours"_a, "labels"_a, "count"_a);
  module.def("merit", bind_merit, "points"_a, "axes"_a, "neighbours"_a, "labels"_a, "count"_a);
}

}  // namespace tv
