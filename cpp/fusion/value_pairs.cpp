#include "fusion/value_pairs.hpp"

#include <cmath>
#include <cstring>
#include <tuple>

#include "base/segments.hpp"
#include "fusion/row_reader.hpp"

namespace tv {
namespace {

uint64_t mixed(uint64_t bits) { return (bits ^ bits >> 32) * 0x9E3779B97F4A7C15; }

uint64_t bits_of(double value) {
  uint64_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

auto key_of(const ValuePair& pair) { return std::tie(pair.pair, pair.ours, pair.theirs); }

// A hash table with open addressing. A slot of no pixels is free.
class PairTable {
 public:
  void add(const ValuePair& pair) {
    if (2 * used_ >= slots_.size()) grow();
    const uint64_t hash =
        mixed(mixed(mixed(bits_of(pair.pair)) + bits_of(pair.ours)) + bits_of(pair.theirs));
    const size_t mask = slots_.size() - 1;
    size_t at = hash >> 32 & mask;
    while (slots_[at].pixels > 0 && key_of(slots_[at]) != key_of(pair)) at = (at + 1) & mask;
    if (slots_[at].pixels > 0) {
      slots_[at].pixels += pair.pixels;
    } else {
      slots_[at] = pair;
      ++used_;
    }
  }

  std::vector<ValuePair> entries() const {
    std::vector<ValuePair> pairs;
    std::copy_if(slots_.begin(), slots_.end(), std::back_inserter(pairs),
                 [](const ValuePair& pair) { return pair.pixels > 0; });
    return pairs;
  }

  std::vector<ValuePair> sorted() const {
    std::vector<ValuePair> pairs = entries();
    std::sort(pairs.begin(), pairs.end(), [](auto& a, auto& b) { return key_of(a) < key_of(b); });
    return pairs;
  }

 private:
  void grow() {
    const std::vector<ValuePair> pairs = entries();
    slots_.assign(std::max<size_t>(256, 4 * slots_.size()), {});
    used_ = 0;
    for (const ValuePair& pair : pairs) add(pair);
  }

  std::vector<ValuePair> slots_;
  size_t used_ = 0;
};

bool is_blank(const Array& member, const Segment& segment) {
  const Index size = item_size(member.dtype);
  if (member.strides[2] != size) return false;
  const char* bytes = member.at(segment);
  return bytes[0] == 0 && std::memcmp(bytes, bytes + 1, size * segment.length - 1) == 0;
}

bool is_marked(const Array& member, const Shape& place) {
  return with_bits(member.dtype, [&](auto bits) {
    std::memcpy(&bits, member.at({place[0], place[1], place[2], 1}), sizeof bits);
    return bits != 0;
  });
}

// How far from a find, in rows and slices, the further rows of a sample lie.
constexpr Index reach = 10;

// Places that cover a box evenly wherever they stop. Each axis steps by an irrational share.
class Scatter {
 public:
  Shape next(const Shape& box) {
    Shape place;
    for (int axis = 0; axis < 3; ++axis) {
      place[axis] = Index(uint64_t(shares_[axis] += steps_[axis]) * uint64_t(box[axis]) >> 32);
    }
    return place;
  }

 private:
  static constexpr uint32_t steps_[3] = {0xD1B54A33, 0xABC98389, 0x8CB92BA7};
  uint32_t shares_[3] = {1u << 31, 1u << 31, 1u << 31};
};

class PairCounter {
 public:
  PairCounter(const Ensemble& ensemble, int max_length)
      : ensemble_(ensemble), reader_(ensemble, max_length), pattern_(ensemble.size()) {
    const int n = ensemble.size();
    for (int k = 0; k < n; ++k) {
      if (n > 2 || k == 0) pairs_.emplace_back(k, (k + 1) % n);
      if (n > 4 || (n == 4 && k < 2)) pairs_.emplace_back(k, (k + 2) % n);
    }
  }

  const double* const* read(const Segment& segment) {
    segment_ = segment, length_ = segment.length;
    return rows_ = reinterpret_cast<const double* const*>(reader_.read(segment));
  }

  // Counts each pixel of the last segment `weight` times, a run of equal pixels at once.
  void count(double weight) {
    const int n = ensemble_.size();
    changes_.assign(length_, 0);
    for (int k = 0; k < n; ++k) {
      const double* row = rows_[k * ensemble_.classes];
      for (int x = 1; x < length_; ++x) changes_[x] += row[x] != row[x - 1] ? 1.0 : 0.0;
    }
    const Silence& silence = ensemble_.silence;
    for (int x = 1; silence && x < length_; ++x)
      changes_[x] += silence.at(segment_, x) != silence.at(segment_, x - 1);
    for (int start = 0, end = 1; start < length_; start = end++) {
      while (end < length_ && changes_[end] == 0) ++end;
      for (int k = 0; k < n; ++k) pattern_[k] = rounded(k, rows_[k * ensemble_.classes][start]);
      const uint8_t* speaks = silence ? silence.at(segment_, start) : nullptr;
      for (size_t pair = 0; pair < pairs_.size(); ++pair) {
        const auto [i, j] = pairs_[pair];
        if (pattern_[i] == 0 && pattern_[j] == 0) continue;
        if (speaks && !(speaks[i] && speaks[j])) continue;
        table.add(
            {double(pair), pattern_[i], pattern_[j], double(i), double(j), weight * (end - start)});
      }
    }
  }

  PairTable table;

 private:
  double rounded(int member, double value) const {
    if (!is_float(ensemble_.members[member].dtype)) return value;
    return std::isnan(value) ? 0 : std::floor(value + 0.5) + 0.0;
  }

  const Ensemble& ensemble_;
  RowReader reader_;
  std::vector<std::pair<int, int>> pairs_;
  std::vector<double> pattern_, changes_;
  const double* const* rows_ = nullptr;
  Segment segment_{};
  int length_ = 0;
};

struct SegmentCounter : PairCounter {
  SegmentCounter(const Ensemble& ensemble, int max_length, int every)
      : PairCounter(ensemble, max_length), members(ensemble.members), every(every) {}

  void operator()(const Segment& segment) {
    // By place and not by turn, so that the choice is the same on any number of threads.
    const uint64_t place = mixed(mixed(mixed(segment.z + 1) + segment.y) + segment.x);
    if ((place >> 32) % every != 0) return;
    const auto blank = [&](const Array& member) { return is_blank(member, segment); };
    if (std::all_of(members.begin(), members.end(), blank)) return;
    read(segment);
    count(every);
  }

  const std::vector<Array>& members;
  const int every;
};

}  // namespace

Sample sample_value_pairs(const Ensemble& members, const SampleSize& size) {
  const Ensemble ensemble = as_doubles(members);
  const Shape shape = ensemble.shape;
  const int n = ensemble.size(), length = int(std::min<Index>(size.length, shape[2]));
  Sample sample{std::vector<ValueRange>(n, no_values), {}};
  if (pixel_count(shape) == 0) return sample;

  PairCounter counter(ensemble, length);
  const auto read_round = [&](const Shape& centre) {
    const Index x = std::clamp<Index>(centre[2] - length / 2, 0, shape[2] - length);
    const double* const* rows = counter.read({centre[0], centre[1], x, length});
    Index marked = 0;
    for (int row = 0; row < n * ensemble.classes; ++row) {
      convert_kernels().extend_range(rows[row], length, sample.ranges[row / ensemble.classes]);
      marked += length - std::count(rows[row], rows[row] + length, 0.0);
    }
    return marked;
  };

  Scatter places, offsets;
  int probes = 0;
  for (int member = 0; probes < size.probes && sample.finds < size.finds; ++probes) {
    const Shape place = places.next(shape);
    const bool is_find =
        is_marked(ensemble.members[member], place) &&
        (!ensemble.silence || ensemble.silence.at({place[0], place[1], place[2], 1}, 0)[member]);
    member = member + 1 < n ? member + 1 : 0;
    if (!is_find) continue;
    ++sample.finds;
    // A place is found as often as the pixels round it are marked, so it counts so much the less.
    const double weight = double(n) / double(std::max<Index>(read_round(place), 1)) / size.rows;
    counter.count(weight);
    for (int row = 1; row < size.rows; ++row) {
      Shape near = offsets.next({2 * reach + 1, 2 * reach + 1, 1});
      for (int axis : {0, 1}) {
        near[axis] = std::clamp<Index>(place[axis] + near[axis] - reach, 0, shape[axis] - 1);
      }
      read_round({near[0], near[1], place[2]});
      counter.count(weight);
    }
  }
  sample.pairs = counter.table.sorted();
  for (ValuePair& pair : sample.pairs) pair.pixels *= double(pixel_count(shape)) / probes;
  return sample;
}

std::vector<ValuePair> count_value_pairs(const Ensemble& members, int every, int threads) {
  const Ensemble ensemble = as_doubles(members);
  const Segments segments(ensemble.shape, ensemble.arrays(), 256);
  const double bytes = ensemble.bytes() / sizeof(double) / every;
  const auto counters = segments.visit(threads_worth_starting(bytes, threads), [&] {
    return std::make_unique<SegmentCounter>(ensemble, segments.max_length(), every);
  });
  PairTable all;
  for (const auto& counter : counters) {
    for (const ValuePair& pair : counter->table.entries()) all.add(pair);
  }
  return all.sorted();
}

}  // namespace tv
