#include "texture/cores.hpp"

#include <cstring>
#include <numeric>
#include <vector>

#include "base/buffer.hpp"
#include "base/parallel.hpp"
#include "texture/graphs.hpp"
#include "texture/propagate.hpp"
#include "texture/sets.hpp"

namespace tv {
namespace {

constexpr ptrdiff_t pixels_per_band = 1 << 15;
// The pieces between the cores are dealt out to this many competitions.
constexpr uint32_t batches = 61;

// Pixels of one row that are in the mask, and that suit one object or none.
struct Run {
  uint32_t begin, end;
  uint8_t label;  // the object plus 1, or 0
  bool seeded;
};

class Cores {
 public:
  Cores(Planes<const uint16_t> affinity, const uint8_t* seeds, PixelMask mask, uint16_t level,
        int threads, uint8_t* labels)
      : affinity_(affinity),
        graph_(affinity.shape().data(), affinity.data),
        seeds_(seeds),
        mask_(mask),
        level_(level),
        threads_(threads),
        rows_(affinity.depth * affinity.height),
        rows_per_band_(divide_up(pixels_per_band, affinity.width)),
        bands_(divide_up(rows_, rows_per_band_)),
        first_run_(rows_ + 1),
        strength_(affinity.pixels()),
        owners_(divide_up(affinity.count, 8) * affinity.pixels()),
        out_{size_t(affinity.pixels()), uint32_t(affinity.count), strength_.data(), owners_.data(),
             labels} {}

  void label() {
    find_runs();
    keep_seeded();
    compete_for_the_rest();
  }

 private:
  using Graph = GridAffinities<uint16_t, 3, false>;

  template <class Body>
  void for_each_row(Body body) const {
    parallel_for(bands_, threads_, [&](ptrdiff_t band, int) {
      const ptrdiff_t past = std::min(rows_, (band + 1) * rows_per_band_);
      for (ptrdiff_t row = band * rows_per_band_; row < past; ++row) body(band, row);
    });
  }

  // Calls touch(run, earlier run, first node, past the last node, step back to the earlier run).
  template <class Touch>
  void for_each_contact(ptrdiff_t row, Touch touch) const {
    const uint32_t first = first_run_[row], past = first_run_[row + 1];
    for (uint32_t run = first + 1; run < past; ++run) {
      const uint32_t begin = runs_[run].begin;
      if (runs_[run - 1].end == begin) touch(run, run - 1, begin, begin + 1, 1);
    }
    const auto with_row = [&](ptrdiff_t earlier) {
      const auto step = uint32_t((row - earlier) * affinity_.width);
      for (uint32_t run = first, other = first_run_[earlier];
           run < past && other < first_run_[earlier + 1];) {
        const uint32_t begin = std::max(runs_[run].begin, runs_[other].begin + step);
        const uint32_t end = std::min(runs_[run].end, runs_[other].end + step);
        if (begin < end) touch(run, other, begin, end, step);
        ++(runs_[run].end == end ? run : other);
      }
    };
    if (row % affinity_.height > 0) with_row(row - 1);
    if (row >= affinity_.height) with_row(row - affinity_.height);
  }

  // Marks each pixel of a row with the object whose affinity reaches the level there.
  void mark_suited(ptrdiff_t row) const {
    const ptrdiff_t width = affinity_.width;
    const uint16_t level = level_;
    uint8_t* __restrict suited = out_.labels + row * width;
    std::fill_n(suited, width, 0);
    for (ptrdiff_t object = 0; object < affinity_.count; ++object) {
      const uint16_t* __restrict own = affinity_.row(object, 0, row);
      const auto label = uint8_t(object + 1);
      for (ptrdiff_t x = 0; x < width; ++x) suited[x] = own[x] >= level ? label : suited[x];
    }
    const uint8_t* __restrict seeds = seeds_ + row * width;
    for (ptrdiff_t x = 0; x < width; ++x) {
      suited[x] = seeds[x] == 0 || seeds[x] == suited[x] ? suited[x] : 0;
    }
  }

  void find_runs() {
    std::vector<std::vector<Run>> found(bands_);
    for_each_row([&](ptrdiff_t band, ptrdiff_t row) {
      mark_suited(row);
      const uint8_t *suited = out_.labels, *inside = mask_.data;
      const auto past = uint32_t((row + 1) * affinity_.width);
      for (uint32_t begin = past - uint32_t(affinity_.width), end; begin < past; begin = end) {
        end = end_of_equal(suited, begin, past);
        if (inside) end = end_of_equal(inside, begin, end);
        if (inside && !inside[begin]) {
          std::fill(out_.labels + begin, out_.labels + end, 0);
          std::fill(out_.strength + begin, out_.strength + end, barred<uint16_t>);
          continue;
        }
        const bool seeded = seeds_[begin] || end_of_equal(seeds_, begin, end) < end;
        found[band].push_back({begin, end, suited[begin], seeded});
        ++first_run_[row + 1];
      }
    });
    std::partial_sum(first_run_.begin(), first_run_.end(), first_run_.begin());
    runs_.reserve(first_run_.back());
    for (const auto& own : found) runs_.insert(runs_.end(), own.begin(), own.end());
  }

  static uint32_t end_of_equal(const uint8_t* values, uint32_t begin, uint32_t past) {
    uint32_t end = begin + 1;
    while (past - end >= 8 && std::memcmp(values + end - 1, values + end, 8) == 0) end += 8;
    while (end < past && values[end] == values[begin]) ++end;
    return end;
  }

  // Gives the objects the runs that are linked to their seeds, and clears the others.
  void keep_seeded() {
    DisjointSets linked(runs_.size());
    for_each_row([&](ptrdiff_t, ptrdiff_t row) {
      for_each_contact(row, [&](uint32_t run, uint32_t other, auto...) {
        if (runs_[run].label && runs_[run].label == runs_[other].label) linked.join(run, other);
      });
    });
    std::vector<bool> seeded(runs_.size());
    for (uint32_t run = 0; run < runs_.size(); ++run) {
      if (runs_[run].seeded) seeded[linked.find(run)] = true;
    }
    for_each_row([&](ptrdiff_t, ptrdiff_t row) {
      for (uint32_t at = first_run_[row]; at < first_run_[row + 1]; ++at) {
        Run& run = runs_[at];
        if (!seeded[linked.find(at)]) run.label = 0;
        if (run.label) {
          out_.give(run.label - 1, run.begin, run.end, level_);
        } else {
          std::fill(out_.labels + run.begin, out_.labels + run.end, 0);
          std::fill(out_.strength + run.begin, out_.strength + run.end, 0);
        }
      }
    });
  }

  void check_that_cores_do_not_meet(uint8_t label, uint32_t begin, uint32_t end,
                                    uint32_t step) const {
    const uint16_t* own = affinity_.row(label - 1, 0, 0);
    for (uint32_t node = begin; node < end; ++node) {
      if ((own[node] + own[node - step]) / 2 >= level_) throw ObjectsMeet{};
    }
  }

  void compete_for_the_rest() const {
    DisjointSets pieces(runs_.size());
    for_each_row([&](ptrdiff_t, ptrdiff_t row) {
      for_each_contact(row, [&](uint32_t run, uint32_t other, auto... nodes) {
        const uint8_t label = runs_[run].label, rival = runs_[other].label;
        if (!label && !rival) pieces.join(run, other);
        if (label && rival && label != rival) {
          check_that_cores_do_not_meet(label, nodes...);
          check_that_cores_do_not_meet(rival, nodes...);
        }
      });
    });
    std::vector<std::vector<Run>> dealt(batches);
    for (uint32_t run = 0; run < runs_.size(); ++run) {
      if (!runs_[run].label) dealt[pieces.find(run) % batches].push_back(runs_[run]);
    }
    std::sort(dealt.begin(), dealt.end(), [](auto& a, auto& b) { return a.size() > b.size(); });
    parallel_for(batches, threads_, [&](ptrdiff_t batch, int) {
      if (dealt[batch].empty()) return;
      Competition<Graph, uint16_t> competition(graph_, seeds_, level_, out_);
      competition.stop_if_objects_meet();
      for (const Run& run : dealt[batch]) {
        if (run.seeded) competition.plant(run.begin, run.end);
      }
      for (const Run& run : dealt[batch]) graph_.gather(run.begin, run.end, level_, competition);
      competition.run();
    });
  }

  const Planes<const uint16_t> affinity_;
  const Graph graph_;
  const uint8_t* seeds_;
  const PixelMask mask_;
  const uint16_t level_;
  const int threads_;
  const ptrdiff_t rows_, rows_per_band_, bands_;
  std::vector<uint32_t> first_run_;  // of each row
  std::vector<Run> runs_;
  const Buffer<uint16_t> strength_;
  const Buffer<uint8_t> owners_;
  const Ownership<uint16_t> out_;
};

}  // namespace

bool label_from_cores(Planes<const uint16_t> affinity, const uint8_t* seeds, PixelMask mask,
                      uint16_t level, int threads, uint8_t* labels) {
  try {
    Cores(affinity, seeds, mask, level, threads, labels).label();
    return true;
  } catch (const ObjectsMeet&) {
    return false;
  }
}

}  // namespace tv
