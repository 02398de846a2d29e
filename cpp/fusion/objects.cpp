#include "fusion/objects.hpp"

#include <memory>
#include <numeric>
#include <utility>

#include "fusion/key_map.hpp"
#include "fusion/row_reader.hpp"

namespace tv {
namespace {

// Smaller bands keep their tables in cache, but each lists again the objects that reach into it.
constexpr Index least_band_pixels = 1 << 16;
constexpr int least_bands = 32, bands_per_thread = 4;

struct Pair {
  int32_t a, b;
  Index pixels;
};

// What one band holds, by its own numbers.
struct Findings {
  std::vector<Object> objects;
  std::vector<uint64_t> ids;
  std::vector<Pair> pairs;
};

void check_count(size_t objects) {
  if (objects >= INT32_MAX) throw std::length_error("the members hold too many objects");
}

class BandScanner {
 public:
  BandScanner(const Ensemble& ensemble, const Shape& steps)
      : ensemble_(ensemble),
        steps_(steps),
        segments_(ensemble.shape),
        reader_(ensemble, segments_.max_length()),
        finder_(segments_.max_length()),
        numbers_(ensemble.size()),
        starts_(ensemble.size() + 1),
        runs_(segments_.max_length()),
        meetings_(2 * segments_.max_length()) {}

  Findings scan(Band& band) {
    for (Index number = band.begin; number < band.end; ++number) scan(segments_[number]);
    band.rows = rows_;
    found_.pairs.reserve(shared_.size());
    shared_.each([&](uint64_t key, Index pixels) {
      found_.pairs.push_back({int32_t(key >> 32), int32_t(key & INT32_MAX), pixels});
    });
    rows_.clear();
    shared_.clear();
    for (KeyMap& numbers : numbers_) numbers.clear();
    return std::exchange(found_, {});
  }

 private:
  void scan(const Segment& segment) {
    const void* const* rows = reader_.read(segment);
    starts_[0] = rows_.runs.size();
    for (int k = 0; k < ensemble_.size(); ++k) {
      with_bits(ensemble_.dtype, [&](auto type) {
        add_runs(segment, k, static_cast<const decltype(type)*>(rows[k]));
      });
      starts_[k + 1] = rows_.runs.size();
      if (starts_[k + 1] == starts_[k]) continue;
      // Checkpoints are spaced by work, as rows may be very short or members very many.
      work_ += Index(starts_[k + 1] - starts_[0]);
      for (int earlier = 0; earlier < k; ++earlier) add_overlaps(earlier, k);
      pause_if_due();
    }
    work_ += Index(segment.length + chunk) * ensemble_.size() / lanes;
    pause_if_due();
  }

  void pause_if_due() {
    if (work_ < (1 << 15)) return;
    work_ = 0;
    checkpoint();
  }

  template <class T>
  void add_runs(const Segment& segment, int member, const T* row) {
    const int count = finder_.find(row, ensemble_.dtype, segment.length, runs_.data());
    for (int i = 0; i < count; ++i) {
      Run& run = runs_[i];
      // An id that another thread has just erased must not become the table's empty key.
      const uint64_t id = std::max<uint64_t>(row[run.begin], 1);
      const Index position = position_of(segment, run, steps_);
      Index& number = numbers_[member][id];
      if (number == 0) {
        found_.objects.push_back({0, position, member});
        found_.ids.push_back(id);
        check_count(found_.objects.size());
        number = Index(found_.objects.size());
      }
      run.object = int32_t(number - 1);
      Object& object = found_.objects[run.object];
      object.area += run.end - run.begin;
      object.first = std::min(object.first, position);
    }
    rows_.add(runs_.data(), count);
  }

  void add_overlaps(int one, int another) {
    const Run* runs = rows_.runs.data();
    const size_t a_end = starts_[one + 1], b_end = starts_[another + 1];
    Pair* meetings = meetings_.data();
    int count = 0;
    // No branch could predict which run ends first, so this loop has none.
    for (size_t i = starts_[one], j = starts_[another]; i < a_end && j < b_end;) {
      const Run a = runs[i], b = runs[j];
      const int pixels = std::min<int>(a.end, b.end) - std::max<int>(a.begin, b.begin);
      meetings[count] = {a.object, b.object, pixels};
      count += pixels > 0;
      const uint32_t lead = uint32_t(a.end) - uint32_t(b.end);
      i += (lead - 1) >> 31;
      j += ~lead >> 31;
    }
    for (int i = 0; i < count; ++i) {
      shared_[uint64_t(meetings[i].a) << 32 | uint64_t(meetings[i].b)] += meetings[i].pixels;
    }
  }

  const Ensemble& ensemble_;
  Shape steps_;
  RowSegments segments_;
  RowReader reader_;
  RunFinder finder_;
  std::vector<KeyMap> numbers_;  // for each member, from an id to its object's number plus 1
  KeyMap shared_;                // from two objects to the pixels they share
  std::vector<size_t> starts_;   // of each member's runs in this segment
  Buffer<Run> runs_;
  Buffer<Pair> meetings_;
  RunRows rows_;
  Findings found_;
  Index work_ = 0;
};

std::vector<Band> cut_into_bands(const Shape& shape, int threads) {
  const Index segments = RowSegments(shape).size();
  const Index count = std::min({segments, divide_up(pixel_count(shape), least_band_pixels),
                                Index(std::max(least_bands, bands_per_thread * threads))});
  std::vector<Band> bands;
  for (Index begin = 0; begin < segments; begin = bands.back().end) {
    bands.push_back({begin, std::min(segments, begin + divide_up(segments, count)), {}, {}});
  }
  return bands;
}

// Makes one object of the parts that have the same id in different bands.
void join_objects(const std::vector<Findings>& findings, int members, int threads,
                  ObjectTable& table) {
  for (size_t band = 0; band < findings.size(); ++band) {
    table.bands[band].objects.resize(findings[band].objects.size());
  }
  std::vector<std::vector<Object>> by_member(members);
  parallel_for(members, threads, [&](Index member, int) {
    std::vector<Object>& objects = by_member[member];
    KeyMap numbers;
    for (size_t band = 0; band < findings.size(); ++band) {
      checkpoint();
      for (size_t i = 0; i < findings[band].objects.size(); ++i) {
        const Object& part = findings[band].objects[i];
        if (part.member != member) continue;
        Index& number = numbers[findings[band].ids[i]];
        if (number == 0) {
          objects.push_back({0, part.first, part.member});
          number = Index(objects.size());
        }
        Object& whole = objects[number - 1];
        whole.area += part.area;
        whole.first = std::min(whole.first, part.first);
        table.bands[band].objects[i] = int32_t(number - 1);
      }
    }
  });

  std::vector<size_t> starts{0};
  for (const auto& objects : by_member) starts.push_back(starts.back() + objects.size());
  check_count(starts.back());
  table.objects.reserve(starts.back());
  for (const auto& objects : by_member) {
    checkpoint();
    table.objects.insert(table.objects.end(), objects.begin(), objects.end());
  }
  parallel_for(Index(findings.size()), threads, [&](Index band, int) {
    int32_t* number = table.bands[band].objects.data();
    for (const Object& part : findings[band].objects) *number++ += int32_t(starts[part.member]);
  });
}

// Lists each pair under both of its objects, once for every band that it lies in.
void list_overlaps(std::vector<Findings> findings, ObjectTable& table) {
  std::vector<Index> counts(table.size());
  for (size_t band = 0; band < findings.size(); ++band) {
    checkpoint();
    const std::vector<int32_t>& numbers = table.bands[band].objects;
    for (Pair& pair : findings[band].pairs) {
      ++counts[pair.a = numbers[pair.a]];
      ++counts[pair.b = numbers[pair.b]];
    }
  }
  Overlap* next = table.storage.reserve(std::accumulate(counts.begin(), counts.end(), Index{0}));
  table.overlaps.reserve(counts.size());
  for (const Index count : counts) {
    table.overlaps.push_back({next, next});
    next += count;
  }
  for (Findings& found : findings) {
    checkpoint();
    for (const Pair& pair : found.pairs) {
      *table.overlaps[pair.a].last++ = {pair.b, pair.pixels, 0};
      *table.overlaps[pair.b].last++ = {pair.a, pair.pixels, 0};
    }
    found = {};
  }
}

bool by_other(const Overlap& a, const Overlap& b) { return a.other < b.other; }

void sort_and_join(Overlaps& overlaps) {
  std::sort(overlaps.first, overlaps.last, [](auto& a, auto& b) { return by_other(a, b); });
  Overlap* next = overlaps.first;
  for (const Overlap& overlap : overlaps) {
    if (next != overlaps.first && next[-1].other == overlap.other) {
      next[-1].pixels += overlap.pixels;
    } else {
      *next++ = overlap;
    }
  }
  overlaps.last = next;
  for (Overlap& overlap : overlaps) overlap.others_cover = overlap.pixels;
}

// Where several objects of one member overlap this one, tells those that lie mostly in it what
// they cover together.
void share_cover(const ObjectTable& table, int32_t object) {
  const Overlaps overlaps = table.overlaps[object];
  const auto member_of = [&](const Overlap* at) { return table.objects[at->other].member; };
  for (const Overlap *first = overlaps.first, *last; first != overlaps.last; first = last) {
    Index cover = 0;
    for (last = first; last != overlaps.last && member_of(last) == member_of(first); ++last) {
      cover += last->pixels;
    }
    if (last - first == 1) continue;
    for (const Overlap* at = first; at != last; ++at) {
      if (!is_most_of(table.objects[at->other], at->pixels)) continue;
      const Overlaps theirs = table.overlaps[at->other];
      const Overlap wanted{object, 0, 0};
      std::lower_bound(theirs.first, theirs.last, wanted, by_other)->others_cover = cover;
    }
  }
}

}  // namespace

ObjectTable find_objects(const Ensemble& ensemble, const Shape& steps, int threads) {
  ObjectTable table;
  table.bands = cut_into_bands(ensemble.shape, threads);
  std::vector<Findings> findings(table.bands.size());
  std::vector<std::unique_ptr<BandScanner>> scanners(threads);
  parallel_for(Index(table.bands.size()), threads, [&](Index band, int thread) {
    if (!scanners[thread]) scanners[thread] = std::make_unique<BandScanner>(ensemble, steps);
    findings[band] = scanners[thread]->scan(table.bands[band]);
  });
  scanners.clear();
  join_objects(findings, ensemble.size(), threads, table);
  list_overlaps(std::move(findings), table);
  each_object(table.size(), threads, [&](int32_t a) { sort_and_join(table.overlaps[a]); });
  each_object(table.size(), threads, [&](int32_t a) { share_cover(table, a); });
  return table;
}

}  // namespace tv
