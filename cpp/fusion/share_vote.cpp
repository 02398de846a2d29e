#include "fusion/share_vote.hpp"

#include <optional>
#include <utility>

#include "base/segments.hpp"
#include "fusion/ballots.hpp"
#include "fusion/row_means.hpp"
#include "fusion/scanner.hpp"
#include "simd/convert_kernels.hpp"

namespace tv {
namespace {

// Equal votes on binary masks are so cheap that it does not pay to find the open pixels.
bool goes_by_head_count(const Ensemble& ensemble, const Regions& regions, const double* shares,
                        const Output& output) {
  const int n = ensemble.size();
  return ensemble.kind == Kind::binary && regions.whole_image() && n < 256 &&
         output.product <= Product::probability && std::equal(shares + 1, shares + n, shares);
}

class Voter {
 public:
  Voter(const Ensemble& ensemble, const Regions& regions, const double* shares,
        const Output& output, int max_length)
      : members_(ensemble.size()),
        cutoff_(ensemble.cutoff),
        silence_(ensemble.silence),
        regions_(regions),
        shares_(shares),
        output_(output),
        scanner_(ensemble, {}, max_length),
        ballots_(ensemble, scanner_.open_format(), output),
        lane_shares_(members_ * lanes) {
    for (int at = 0; at < members_ * lanes; ++at) lane_shares_[at] = shares[at / lanes];
    const bool is_uniform = regions.whole_image() && output.product <= Product::probability;
    by_head_count_ = goes_by_head_count(ensemble, regions, shares, output);
    if (is_uniform && RowMeans::can_make(ensemble, output)) {
      means_.emplace(ensemble, shares, output, max_length);
    }
    if (by_head_count_) flags_.reserve(2 * round_up(max_length, chunk));
  }

  void operator()(const Segment& segment) {
    if (by_head_count_) return count_heads(segment);
    scanner_.load(segment);
    // Where many pixels are open, gathering them costs more than it saves.
    if (means_ && scanner_.count_contested() > segment.length / 5) return (*means_)(segment);
    scanner_.settle(output_, 0, segment.length);
    scanner_.find_open(output_.product, 0, segment.length, open_, 0.6);
    for (int block = 0; block < open_.blocks(); ++block) {
      if (!regions_.whole_image()) look_up_shares(segment, open_.positions(block));
      ballots_.open(segment, open_, block, 0, open_.size());
      ballots_.count(lane_shares_.data());
      ballots_.write();
    }
  }

 private:
  void count_heads(const Segment& segment) {
    const uint8_t* counts = scanner_.count_foreground(segment);
    if (!silence_) return write_heads(counts, members_, segment);
    silence_.groups.each_run(segment, [&](int32_t group, int begin, int end) {
      const uint8_t* speaks = silence_.in(group);
      const int speakers = std::max(int(std::count(speaks, speaks + members_, 1)), 1);
      write_heads(counts + begin, speakers, {segment.z, segment.y, segment.x + begin, end - begin});
    });
  }

  void write_heads(const uint8_t* counts, int speakers, const Segment& segment) {
    double step = 1.0 / speakers;
    if (output_.product == Product::mask) {
      int majority = 1;
      while (double(majority) / speakers < cutoff_ - tally_tolerance) ++majority;
      uint8_t* unused = &flags_[round_up(segment.length, chunk)];
      scan_kernels().split_range(counts, counts, Dtype::u8, segment.length, majority, majority,
                                 unused, flags_.data());
      counts = flags_.data(), step = output_.on;
    }
    convert_kernels().scale_counts(counts, segment.length, step, output_.array.dtype,
                                   output_.array.at(segment));
  }

  void look_up_shares(const Segment& segment, const int32_t* positions) {
    for (int p = 0; p < lanes; ++p) {
      const double* shares = shares_ + Index(regions_.at(segment, positions[p])) * members_;
      if (std::exchange(lane_rows_[p], shares) == shares) continue;
      for (int k = 0; k < members_; ++k) lane_shares_[k * lanes + p] = shares[k];
    }
  }

  const int members_;
  const double cutoff_;
  const Silence& silence_;
  const Regions& regions_;
  const double* shares_;
  const Output& output_;
  Scanner scanner_;
  Ballots ballots_;
  Buffer<double> lane_shares_;
  const double* lane_rows_[lanes] = {};
  Pixels open_;
  std::optional<RowMeans> means_;
  bool by_head_count_;
  Buffer<uint8_t> flags_;
};

}  // namespace

void vote_by_shares(const Ensemble& ensemble, const Regions& regions, const double* shares,
                    const Output& output, int threads) {
  Ensemble voters = ensemble;
  std::vector<double> voter_shares;
  if (regions.whole_image() && !ensemble.silence) {
    voters.members.clear(), voters.on.clear();
    for (int k = 0; k < ensemble.size(); ++k) {
      if (!(shares[k] > 0)) continue;
      voters.members.push_back(ensemble.members[k]);
      voters.on.push_back(ensemble.on[k]);
      voter_shares.push_back(shares[k]);
    }
    if (voter_shares.empty()) throw std::invalid_argument("no member has a share of the vote");
    shares = voter_shares.data();
  }
  std::vector<Array> arrays = voters.arrays();
  arrays.push_back(output.array);
  if (!regions.whole_image()) arrays.push_back(regions.map);
  threads = threads_worth_starting(voters.bytes(), threads);
  if (regions.whole_image() && RowMeans::can_make(voters, output) &&
      RowMeans::is_always_quicker(voters, shares, output)) {
    const Segments segments(voters.shape, arrays, RowMeans::best_length(voters));
    segments.visit(threads, [&] {
      return std::make_unique<RowMeans>(voters, shares, output, segments.max_length());
    });
    return;
  }
  // Rows that are read in place, and only once, need not stay in the cache.
  const bool streams = goes_by_head_count(voters, regions, shares, output) &&
                       reads_in_place(voters) && !voters.silence;
  const Segments segments(voters.shape, arrays, streams ? 16384 : cached_length(voters));
  segments.visit(threads, [&] {
    return std::make_unique<Voter>(voters, regions, shares, output, segments.max_length());
  });
}

}  // namespace tv
