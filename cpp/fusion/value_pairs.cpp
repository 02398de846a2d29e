#include "fusion/value_pairs.hpp"

#include <cstring>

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

// The cells of one pair of members, in a hash table with open addressing. A slot of no pixels is
// free.
class Histogram {
 public:
  void add(const Cell& cell) {
    if (2 * used_ >= slots_.size()) grow();
    const size_t mask = slots_.size() - 1;
    size_t at = mixed(mixed(bits_of(cell.ours)) + bits_of(cell.theirs)) >> 32 & mask;
    for (; slots_[at].pixels > 0; at = (at + 1) & mask) {
      if (slots_[at].ours != cell.ours || slots_[at].theirs != cell.theirs) continue;
      slots_[at].pixels += cell.pixels;
      return;
    }
    slots_[at] = cell;
    ++used_;
  }

  std::vector<Cell> cells() const {
    std::vector<Cell> found(used_ + 1);
    Cell* next = found.data();
    for (const Cell& slot : slots_) *next = slot, next += slot.pixels > 0;
    found.pop_back();
    return found;
  }

 private:
  void grow() {
    const std::vector<Cell> kept = cells();
    slots_.assign(std::max<size_t>(8, 4 * slots_.size()), {});
    used_ = 0;
    for (const Cell& cell : kept) add(cell);
  }

  std::vector<Cell> slots_;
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
      : ensemble_(ensemble),
        reader_(ensemble, max_length),
        members_(ensemble.size()),
        speaking_(ensemble.size()) {
    const int n = ensemble.size();
    for (int k = 0; k < n; ++k) {
      if (n > 2 || k == 0) pairs_.push_back({k, (k + 1) % n, {}});
      if (n > 4 || (n == 4 && k < 2)) pairs_.push_back({k, (k + 2) % n, {}});
    }
  }

  const double* const* read(const Segment& segment) {
    segment_ = segment;
    return rows_ = reinterpret_cast<const double* const*>(reader_.read(segment));
  }

  // Counts each pixel of the last segment `weight` times.
  void count(double weight) {
    for (int start = 0; start < segment_.length; start += chunk) {
      const int length = std::min(chunk, segment_.length - start);
      for (int k = 0; k < ensemble_.size(); ++k) {
        kernels_.find_alike(rows_[k * ensemble_.classes] + start, length, members_[k]);
      }
      find_speaking({segment_.z, segment_.y, segment_.x + start, length});
      for (Pair& pair : pairs_) count_chunk(pair, weight);
    }
  }

  void add(const PairCounter& other) {
    for (size_t pair = 0; pair < pairs_.size(); ++pair) {
      for (const Cell& cell : other.pairs_[pair].histogram.cells())
        pairs_[pair].histogram.add(cell);
    }
  }

  std::vector<ValuePair> sorted() const {
    std::vector<ValuePair> found;
    for (size_t pair = 0; pair < pairs_.size(); ++pair) {
      const auto& [first, second, histogram] = pairs_[pair];
      std::vector<Cell> cells = histogram.cells();
      std::sort(cells.begin(), cells.end(), [](const Cell& a, const Cell& b) {
        return (a.ours < b.ours) | ((a.ours == b.ours) & (a.theirs < b.theirs));
      });
      for (const auto& [ours, theirs, pixels] : cells) {
        found.push_back({double(pair), ours, theirs, double(first), double(second), pixels});
      }
    }
    return found;
  }

 private:
  struct Pair {
    int first, second;
    Histogram histogram;
  };

  // For each member, a bit for each pixel of a chunk at which it has a say.
  void find_speaking(const Segment& piece) {
    const auto bits_below = [](int end) { return ~uint64_t{0} >> (chunk - end); };
    std::fill(speaking_.begin(), speaking_.end(), bits_below(piece.length));
    if (!ensemble_.silence) return;
    ensemble_.silence.groups.each_run(piece, [&](int32_t group, int begin, int end) {
      const uint8_t* speaks = ensemble_.silence.in(group);
      for (int k = 0; k < ensemble_.size(); ++k) {
        if (!speaks[k]) speaking_[k] &= ~(bits_below(end - begin) << begin);
      }
    });
  }

  void count_chunk(Pair& pair, double weight) const {
    auto& [first, second, histogram] = pair;
    const uint64_t both_speak = speaking_[first] & speaking_[second];
    Cell cells[chunk];
    const int count = kernels_.pair_up(members_[first], members_[second], both_speak, cells);
    for (int i = 0; i < count; ++i) {
      histogram.add({cells[i].ours, cells[i].theirs, weight * cells[i].pixels});
    }
  }

  const Ensemble& ensemble_;
  const ValueKernels& kernels_ = value_kernels();
  RowReader reader_;
  std::vector<Pair> pairs_;
  std::vector<Alike> members_;
  std::vector<uint64_t> speaking_;
  const double* const* rows_ = nullptr;
  Segment segment_{};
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
      value_kernels().extend_range(rows[row], length, sample.ranges[row / ensemble.classes]);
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
  sample.pairs = counter.sorted();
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
  PairCounter all(ensemble, 1);
  for (const auto& counter : counters) all.add(*counter);
  return all.sorted();
}

}  // namespace tv
