#include "fusion/shared_rows.hpp"

#include <atomic>
#include <memory>
#include <utility>

#include "fusion/prefetcher.hpp"

namespace tv {
namespace {

constexpr Index most_rows = 1 << 20;
constexpr SharedRows::Row empty_row{};

}  // namespace

// One thread's share of the scan.
class SharedRows::Writer {
 public:
  Writer(const LocalJob& job, SharedRows& shared, Arena& arena, std::atomic<Index>& taken)
      : shared_(shared),
        part_(shared.covered_),
        window_width_(2 * job.radius[2] + 1),
        arena_(arena),
        taken_(taken),
        scanner_(job, int(part_.reach[2].size()), true),
        prefetcher_(job.ensemble) {}

  // Scans the rows with these numbers.
  void scan(Range numbers) {
    Segment next = segment(numbers.begin);
    for (Index number = numbers.begin; number < numbers.end; ++number) {
      if (number % 16 == 0) checkpoint();
      const Segment row = next;
      scanner_.load(row);
      if (number + 1 < numbers.end) {
        if (++next.y == part_.reach[1].end) next.y = part_.reach[1].begin, ++next.z;
        prefetcher_.aim(next);
        prefetcher_.step();
      }
      keep(number, part_.core[0].holds(row.z) && part_.core[1].holds(row.y));
    }
  }

 private:
  Segment segment(Index number) const {
    const auto& [z, y, x] = part_.reach;
    return {z.begin + number / y.size(), y.begin + number % y.size(), x.begin, int(x.size())};
  }

  void keep(Index number, bool will_vote) {
    const uint64_t* common = scanner_.gather_mixed(mixed_, common_);
    const int begin = int(part_.core[2].begin - part_.reach[2].begin);
    const int end = begin + int(part_.core[2].size());
    // A vote on all pixels reads them from the members again.
    const bool gathers = will_vote && !scanner_.votes_on_all();
    open_.clear();
    if (gathers) scanner_.prepare_vote(begin, end, open_);
    const int votes = !will_vote                  ? 0
                      : !gathers                  ? int(divide_up(end - begin, lanes))
                      : scanner_.votes_on_mixed() ? mixed_.blocks()
                                                  : open_.blocks();
    // Besides its blocks, a vote pays for the columns that the window slides over.
    const Index columns = std::min<Index>(end - begin, Index(votes) * lanes * window_width_);
    shared_.costs_[number] =
        votes > 0 ? int32_t(8 * votes + 4 * mixed_.blocks() + columns / 64) : 0;
    shared_.rows_[number] = &empty_row;
    if (!common && mixed_.size() == 0 && open_.size() == 0) return;

    const Index head = round_up(sizeof(Row), 64);
    const Index words = common ? divide_up(scanner_.length(), chunk) : 0;
    const Index flags = round_up(words * 8, 64);
    char* const start = take(head + flags + mixed_.saved_bytes() + open_.saved_bytes());
    char* const pixels = start + head + flags;
    if (common) common = static_cast<uint64_t*>(std::memcpy(start + head, common, words * 8));
    shared_.rows_[number] =
        new (start) Row{mixed_.save(pixels), open_.save(pixels + mixed_.saved_bytes()), common};
  }

  // The pieces grow, so that little is left over and the threads seldom meet on a fresh page.
  char* take(Index bytes) {
    if (bytes > left_) {
      piece_ = std::min(piece_ + piece_ / 2, huge_page / 2);
      left_ = std::max(bytes, round_up(piece_, 64));
      next_ = arena_.take<char>(left_);
      taken_ += left_;
    }
    left_ -= bytes;
    return std::exchange(next_, next_ + bytes);
  }

  SharedRows& shared_;
  const Tile part_;
  const Index window_width_;
  Arena& arena_;
  std::atomic<Index>& taken_;
  JobScanner scanner_;
  Prefetcher prefetcher_;
  Pixels mixed_, open_;
  Buffer<uint64_t> common_;
  char* next_ = nullptr;
  Index left_ = 0, piece_ = 16 << 10;
};

SharedRows::SharedRows(const LocalJob& job, const Tile& part, Arena& arena, int threads)
    : covered_(part) {
  const int axis = job.swept_axis();
  const Index per_step = axis == 0 ? part.reach[1].size() : 1;
  const Index count = std::min(part.reach[axis].size(), most_rows / per_step) * per_step;
  rows_ = arena.take<const Row*>(count), costs_ = arena.take<int32_t>(count);

  // Tasks are short, since those under way are finished when the memory runs out.
  const double row_bytes =
      job.ensemble.bytes() / double(pixel_count(job.ensemble.shape)) * double(part.reach[2].size());
  const Index per_task =
      std::max<Index>(1, std::min(count / (8 * threads), Index((1 << 20) / row_bytes)));
  std::atomic<Index> taken{0};
  std::vector<std::unique_ptr<Writer>> writers(threads);
  std::mutex mutex;
  Index end = 0;  // all rows before it will be scanned, however late their thread comes
  parallel_for(divide_up(count, per_task), threads, [&](Index task, int thread) {
    const Range numbers{task * per_task, std::min((task + 1) * per_task, count)};
    {
      const std::lock_guard lock(mutex);
      if (taken <= shared_row_budget) end = std::max(end, numbers.end);
      if (numbers.end > end) return;
    }
    if (!writers[thread]) writers[thread] = std::make_unique<Writer>(job, *this, arena, taken);
    writers[thread]->scan(numbers);
  });

  const Index steps = end / per_step;
  if (steps == part.reach[axis].size()) return;
  Range &core = covered_.core[axis], &reach = covered_.reach[axis];
  reach.end = reach.begin + steps;
  core.end = std::max(core.begin, reach.end - job.radius[axis]);
}

}  // namespace tv
