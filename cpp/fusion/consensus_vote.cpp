#include "fusion/consensus_vote.hpp"

#include <atomic>
#include <optional>

#include "base/segments.hpp"
#include "fusion/binary_consensus.hpp"
#include "fusion/label_claims.hpp"
#include "fusion/painter.hpp"
#include "fusion/scanner.hpp"
#include "fusion/share_vote.hpp"
#include "fusion/soft_claims.hpp"
#include "fusion/speakers_claims.hpp"

namespace tv {
namespace {

constexpr Index claims_per_batch = 1024;
constexpr Index most_kept_claims = (128 << 20) / sizeof(Claim);

bool goes_by_bits(const Ensemble& ensemble) {
  return ensemble.kind == Kind::binary && !ensemble.silence;
}

Ensemble cropped(const Ensemble& ensemble, const Box& box) {
  Ensemble part = ensemble;
  part.shape = box.shape;
  if (pixel_count(box.shape) == 0) return part;
  const Segment corner{box.start[0], box.start[1], box.start[2], 0};
  for (Array& member : part.members) member.data = member.at(corner);
  if (part.silence) part.silence.groups.map.data = part.silence.groups.map.at(corner);
  return part;
}

// One reading of the members. With cuts it paints. Without them it counts levels, and if it has an
// output, it keeps the claims for painting later.
struct Pass {
  Pass(const Ensemble& block, const MemberWeights& weights, const Box& inner, const Output* output,
       const Cuts* cuts)
      : block(block),
        inner(cropped(block, inner)),
        start(inner.start),
        weights(weights),
        output(output),
        cuts(cuts) {}

  const Ensemble& block;
  const Ensemble inner;
  const Shape start;
  const MemberWeights& weights;
  const Output* const output;
  const Cuts* const cuts;
  std::atomic<Index> claims_to_keep{0};
};

// One thread's part of a pass.
class Reading {
 public:
  Reading(Pass& pass, int max_length)
      : pass_(pass),
        scanner_(pass.inner, {}, max_length),
        claims_(counted_members(pass.block)),
        counts_(counted_members(pass.block)),
        positions_(round_up(max_length, chunk) + lanes) {
    changes_.zeroed(round_up(max_length, chunk));
    if (pass.block.silence) {
      speakers_.emplace(pass.block, pass.weights, max_length);
    } else if (pass.block.is_soft()) {
      soft_.emplace(pass.block, pass.weights, scanner_.open_format());
    } else {
      labels_.emplace(pass.block, pass.weights);
    }
  }

  void operator()(const Segment& segment) {
    scanner_.load(segment);
    const Scanner::Verdicts verdicts = scanner_.verdicts();
    if (pass_.output) scanner_.settle(*pass_.output, 0, segment.length);
    if (!pass_.cuts && verdicts.foreground) count_agreed(verdicts, segment.length);
    if (speakers_) return claim_among_speakers(segment);
    soft_ ? claim_soft(segment) : claim_labels(segment, verdicts.contested);
  }

  void finish() {
    if (labels_) labels_->flush(claims_);
    use_claims();
  }

  LevelCounts& counts() { return counts_; }
  const std::vector<std::vector<Claim>>& kept() const { return kept_; }

 private:
  void count_agreed(const Scanner::Verdicts& verdicts, int length) {
    if (!verdicts.labels) {
      return counts_.add_agreed(1, scan_kernels().count_flags(verdicts.foreground, length));
    }
    consensus_kernels().mark_runs(verdicts.labels, verdicts.dtype, verdicts.foreground, length,
                                  changes_.data());
    const int runs = scan_kernels().list(changes_.data(), 0, length, positions_.data());
    positions_[runs] = length;
    with_bits(verdicts.dtype, [&](auto type) {
      const auto* labels = static_cast<const decltype(type)*>(verdicts.labels);
      for (int run = 0; run < runs; ++run) {
        const int x = positions_[run];
        if (verdicts.foreground[x]) counts_.add_agreed(labels[x], positions_[run + 1] - x);
      }
    });
  }

  // Of the segment's first pixel in the output, and the step to the next.
  std::pair<Index, Index> places_of(const Segment& segment) const {
    if (!pass_.output) return {0, 0};
    const Array& array = pass_.output->array;
    return {array.at(segment) - array.data, array.strides[2]};
  }

  void claim_labels(const Segment& segment, const uint8_t* contested) {
    const int count = scan_kernels().list(contested, 0, segment.length, positions_.data());
    const auto [first_place, step] = places_of(segment);
    const Shape shape = pass_.inner.shape, start = pass_.start;
    // A segment may run on through several rows of the image.
    const Index first = (segment.z * shape[1] + segment.y) * shape[2] + segment.x;
    for (const int32_t *next = positions_.data(), *end = next + count; next < end;) {
      const Index row = (first + *next) / shape[2], row_start = row * shape[2] - first;
      const Index z = start[0] + row / shape[1], y = start[1] + row % shape[1];
      next = labels_->add({z, y, start[2] - row_start, first_place, step}, row_start + shape[2],
                          next, end);
      if (!labels_->is_full()) continue;
      labels_->flush(claims_);
      if (claims_.size() >= claims_per_batch) use_claims();
    }
  }

  void claim_soft(const Segment& segment) {
    scanner_.find_open(Product::mask, 0, segment.length, open_);
    const auto [first_place, step] = places_of(segment);
    for (int block = 0; block < open_.blocks(); ++block) {
      Index places[lanes];
      for (int p = 0; p < lanes; ++p) places[p] = first_place + open_.positions(block)[p] * step;
      const int count = std::min(lanes, open_.size() - block * lanes);
      soft_->add(open_.values(block), count, places, claims_);
      if (claims_.size() >= claims_per_batch) use_claims();
    }
  }

  void claim_among_speakers(const Segment& segment) {
    const Shape start = pass_.start;
    const Segment in_block{start[0] + segment.z, start[1] + segment.y, start[2] + segment.x,
                           segment.length};
    speakers_->add(scanner_, in_block, pass_.output, places_of(segment).first, claims_);
    if (claims_.size() >= claims_per_batch) use_claims();
  }

  void count_claims() {
    const uint8_t* voters = claims_.voters();
    const int planes = claims_.planes();
    for (const Claim& claim : claims_) {
      if (claim.label != 0) counts_.add(counts_.label(claim.label), claim.level, voters);
      voters += planes;
    }
  }

  void use_claims() {
    checkpoint();
    if (pass_.cuts) {
      paint_claims(claims_.begin(), claims_.end(), pass_.block, pass_.weights, *pass_.cuts,
                   *pass_.output);
    } else {
      count_claims();
      if (pass_.output && (pass_.claims_to_keep += claims_.size()) <= most_kept_claims) {
        kept_.emplace_back(claims_.begin(), claims_.end());
      }
    }
    claims_.clear();
  }

  Pass& pass_;
  Scanner scanner_;
  std::optional<LabelClaims> labels_;
  std::optional<SoftClaims> soft_;
  std::optional<SpeakersClaims> speakers_;
  Claims claims_;
  LevelCounts counts_;
  std::vector<std::vector<Claim>> kept_;
  Pixels open_;
  Buffer<int32_t> positions_;
  Buffer<uint8_t> changes_;
};

using Readings = std::vector<std::unique_ptr<Reading>>;

Readings run(Pass& pass, int threads) {
  std::vector<Array> arrays = pass.inner.members;
  if (pass.output) arrays.push_back(pass.output->array);
  // An array whose rows never follow each other keeps each segment within one row.
  if (pass.block.silence) arrays.push_back({nullptr, Dtype::u8, false, {1, 1, 0}});
  const Segments segments(pass.inner.shape, arrays, cached_length(pass.inner));
  Readings readings = segments.visit(threads_worth_starting(pass.inner.bytes(), threads), [&] {
    return std::make_unique<Reading>(pass, segments.max_length());
  });
  for (const auto& reading : readings) reading->finish();
  return readings;
}

LevelCounts take_counts(const Readings& readings, int members) {
  LevelCounts counts(members);
  for (const auto& reading : readings) counts.absorb(std::move(reading->counts()));
  return counts;
}

// The probability of soft members starts as their weighted mean. Returns whether it is complete,
// which it is for classes.
bool write_mean(const Ensemble& ensemble, const MemberWeights& weights, const Output& output,
                int threads) {
  if (!ensemble.is_soft() || output.product != Product::probability) return false;
  const double all_weight = sum_of(weights);
  std::vector<double> shares;
  for (const uint16_t weight : weights) shares.push_back(weight / all_weight);
  vote_by_shares(ensemble, {}, shares.data(), output, threads);
  return ensemble.kind == Kind::classes;
}

}  // namespace

LevelCounts count_levels(const Ensemble& ensemble, const MemberWeights& weights, const Box& inner,
                         int threads) {
  if (goes_by_bits(ensemble)) return count_binary_levels(ensemble, weights, inner, threads);
  Pass pass(ensemble, weights, inner, nullptr, nullptr);
  return take_counts(run(pass, threads), counted_members(ensemble));
}

void paint_consensus(const Ensemble& ensemble, const MemberWeights& weights, const Cuts& cuts,
                     const Output& output, int threads) {
  if (goes_by_bits(ensemble)) {
    return paint_binary_consensus(ensemble, weights, cuts.of(1), output, threads);
  }
  if (write_mean(ensemble, weights, output, threads)) return;
  Pass pass(ensemble, weights, {{}, ensemble.shape}, &output, &cuts);
  run(pass, threads);
}

void vote_by_consensus(const Ensemble& ensemble, const MemberWeights& weights, const Output& output,
                       int threads) {
  if (goes_by_bits(ensemble)) {
    return vote_by_binary_consensus(ensemble, weights, output, threads);
  }
  if (write_mean(ensemble, weights, output, threads)) return;
  const Box whole{{}, ensemble.shape};
  Pass counting(ensemble, weights, whole, &output, nullptr);
  Readings readings = run(counting, threads);
  const Cuts cuts =
      take_counts(readings, counted_members(ensemble)).choose_cuts(weights, ensemble.is_soft());
  if (counting.claims_to_keep > most_kept_claims) {
    readings.clear();
    Pass painting(ensemble, weights, whole, &output, &cuts);
    run(painting, threads);
    return;
  }
  const double kept_bytes = double(counting.claims_to_keep) * sizeof(Claim);
  parallel_for(
      Index(readings.size()), threads_worth_starting(kept_bytes, threads), [&](Index task, int) {
        for (const std::vector<Claim>& batch : readings[task]->kept()) {
          checkpoint();
          paint_claims(batch.data(), batch.data() + batch.size(), ensemble, weights, cuts, output);
        }
      });
}

}  // namespace tv
