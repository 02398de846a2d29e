#include "fusion/row_means.hpp"

#include <cmath>
#include <cstring>
#include <numeric>

namespace tv {
namespace {

bool are_ones(const double* shares, int count) {
  return std::count(shares, shares + count, 1.0) == count;
}

// The least double from 0 to `most` for which `holds`, or else `most`.
template <class Holds>
double least_that(double most, Holds holds) {
  uint64_t low = 0, high;
  std::memcpy(&high, &most, sizeof most);
  double value;
  while (low < high) {
    const uint64_t middle = (low + high) / 2;
    std::memcpy(&value, &middle, sizeof value);
    holds(value) ? high = middle : low = middle + 1;
  }
  std::memcpy(&value, &low, sizeof value);
  return value;
}

// The two stored values between which the cutoff lies, the higher of them being foreground.
std::pair<double, double> round_cutoff(const Ensemble& ensemble) {
  const double one = ensemble.one(), cutoff = ensemble.cutoff;
  if (ensemble.dtype == Dtype::f64) return {std::nextafter(cutoff, 0.0), cutoff};
  if (ensemble.dtype == Dtype::f32) {
    const float near = float(cutoff), above = near < cutoff ? std::nextafter(near, 2.0f) : near;
    return {std::nextafter(above, 0.0f), above};
  }
  double above = std::floor(cutoff * one);
  while (above / one < cutoff) ++above;
  return {above - 1, above};
}

// Halves stay halves, and classes that lie side by side make one long row.
Ensemble as_stored(Ensemble ensemble) {
  const auto all = [&](auto holds) {
    return !ensemble.logits && std::all_of(ensemble.members.begin(), ensemble.members.end(), holds);
  };
  const auto is_half = [](const Array& member) { return member.dtype == Dtype::f16; };
  const auto is_interleaved = [&](const Array& member) {
    const Index size = item_size(member.dtype);
    return member.layer_stride == size && member.strides[2] == size * ensemble.classes;
  };
  if (all(is_half)) ensemble.dtype = Dtype::f16;
  if (ensemble.classes <= 256 && all(is_interleaved)) {
    ensemble.classes = 1;
    for (Array& member : ensemble.members) member.strides[2] = member.layer_stride;
  }
  return ensemble;
}

}  // namespace

bool RowMeans::can_make(const Ensemble& ensemble, const Output& output) {
  if (!ensemble.is_soft() || ensemble.silence) return false;
  const Dtype to = output.array.dtype;
  const bool is_mask =
      ensemble.classes == 1 ? to == Dtype::boolean : to == Dtype::u8 || to == Dtype::u16;
  return output.product == Product::probability || (output.product == Product::mask && is_mask);
}

bool RowMeans::is_always_quicker(const Ensemble& ensemble, const double* shares,
                                 const Output& output) {
  return is_float(ensemble.dtype) || output.product == Product::probability ||
         are_ones(shares, ensemble.size());
}

int RowMeans::best_length(const Ensemble& ensemble) {
  const Ensemble stored = as_stored(ensemble);
  // Long enough for memory to stream, and short enough for the sums to stay in the first cache.
  int values = std::min(8192 / item_size(stored.dtype), ensemble.classes > 1 ? 4096 : 8192);
  if (!reads_in_place(stored)) values = std::min(values, cached_length(stored));
  const int pixels = values * stored.classes / ensemble.classes;
  return int(round_up(std::max(pixels, 1), chunk));
}

RowMeans::RowMeans(const Ensemble& ensemble, const double* shares, const Output& output,
                   int max_length)
    : ensemble_(ensemble),
      output_(output),
      stored_(as_stored(ensemble)),
      interleaved_(ensemble.classes / stored_.classes),
      stored_reader_(stored_, max_length * interleaved_),
      reader_(ensemble, max_length),
      scratch_(mean_scratch_rows * round_up(max_length * interleaved_, chunk)) {
  const int n = ensemble.size();
  const double one = ensemble.one(), passing = ensemble.cutoff - tally_tolerance;
  task_.shares = shares, task_.members = n, task_.classes = ensemble.classes;
  task_.has_unit_shares = are_ones(shares, n);
  task_.total = std::accumulate(shares, shares + n, 0.0), task_.one = one;
  task_.to = output.array.dtype, task_.scratch = scratch_.data();
  if (output.product == Product::probability) {
    // The error of a sum of doubles does not show in a float.
    task_.is_bounded = task_.to == Dtype::f64;
  } else if (ensemble.classes == 1) {
    const auto [below, above] = round_cutoff(ensemble);
    task_.least_foreground = above;
    task_.is_bounded = below / one >= passing - tally_tolerance;
    task_.passing_sum = least_that(task_.total * one,
                                   [&](double sum) { return sum / task_.total / one >= passing; });
  }
}

void RowMeans::operator()(const Segment& segment) {
  const Array& out = output_.array;
  if (segment.length >= chunk) {
    if (!average_as_stored(segment)) average(segment, out.layer_stride, out.at(segment));
    return;
  }
  const Index size = item_size(out.dtype), layers = is_float(out.dtype) ? ensemble_.classes : 1;
  average(segment, chunk * size, short_rows_.reserve(layers * chunk * size));
  for (Index layer = 0; layer < layers; ++layer) {
    std::memcpy(out.at(segment, layer), &short_rows_[layer * chunk * size], segment.length * size);
  }
}

bool RowMeans::average_as_stored(const Segment& segment) {
  const Segment row{segment.z, segment.y, segment.x * interleaved_, segment.length * interleaved_};
  task_.layer_stride = output_.array.layer_stride, task_.is_interleaved = interleaved_ > 1;
  const Rows rows{stored_reader_.read(row), stored_.size() * stored_.classes, stored_.dtype,
                  row.length};
  return mean_kernels().mean_of_rows(task_, rows, output_.array.at(segment));
}

// From a copy, which is padded to a chunk and rid of -0 and of overshoot.
void RowMeans::average(const Segment& segment, Index layer_stride, char* target) {
  task_.layer_stride = layer_stride, task_.is_interleaved = false;
  const Rows rows{reader_.read(segment, is_float(ensemble_.dtype)),
                  ensemble_.size() * ensemble_.classes, ensemble_.dtype,
                  std::max(segment.length, chunk)};
  if (!mean_kernels().mean_of_rows(task_, rows, target)) throw UnexpectedValue();
}

}  // namespace tv
