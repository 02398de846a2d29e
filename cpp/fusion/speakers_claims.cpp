#include "fusion/speakers_claims.hpp"

#include "simd/consensus_kernels.hpp"

namespace tv {
namespace {

// The steps along z and y to a pixel's own row, and to the rows beside it.
constexpr int sides = 5;
constexpr int side_steps[sides][2] = {{0, 0}, {0, -1}, {0, 1}, {-1, 0}, {1, 0}};

}  // namespace

SpeakersClaims::SpeakersClaims(const Ensemble& ensemble, const MemberWeights& weights,
                               int max_length)
    : ensemble_(ensemble),
      weights_(weights),
      members_(ensemble.size()),
      full_support_(full_support(weights)),
      positions_(round_up(max_length, chunk) + lanes),
      labels_(Index(members_) * lanes),
      masses_(Index(members_) * ensemble.classes * lanes) {
  readers_.reserve(sides);
  for (int side = 0; side < sides; ++side) readers_.emplace_back(ensemble, max_length + 2);
}

void SpeakersClaims::add(Scanner& scanner, const Segment& segment, const Output* output,
                         Index place, Claims& claims) {
  output_ = output, place_ = place, claims_ = &claims;
  if (ensemble_.is_soft()) {
    scanner.find_open(Product::mask, 0, segment.length, open_);
    return add_soft(scanner);
  }
  const uint8_t* contested = scanner.verdicts().contested;
  if (ensemble_.kind == Kind::binary) return add_hard<uint8_t>(segment, contested);
  with_integer(ensemble_.dtype, [&](auto type) { add_hard<decltype(type)>(segment, contested); });
}

void SpeakersClaims::enter_group(const uint8_t* speaks) {
  speaks_ = speaks, full_ = 0;
  speakers_.clear();
  silent_flags_.assign(claims_->planes(), 0);
  for (int k = 0; k < members_; ++k) {
    if (speaks[k]) speakers_.push_back(k), full_ += support_unit * weights_[k];
    silent_flags_[(members_ + k) / 8] |= uint8_t(!speaks[k] << (members_ + k) % 8);
  }
}

template <class T, class Vote, class Support>
void SpeakersClaims::add_pixel(int position, const uint8_t* speaks, Vote vote_of,
                               Support support_of) {
  using Bits = std::make_unsigned_t<T>;
  if (speaks != speaks_) enter_group(speaks);
  if (speakers_.empty()) return;
  T highest = vote_of(speakers_[0]), lowest = highest;
  for (const int k : speakers_) {
    const T vote = vote_of(k);
    highest = std::max(highest, vote), lowest = std::min(lowest, vote);
  }
  const bool has_labels = ensemble_.kind == Kind::labels || ensemble_.kind == Kind::classes;
  const Index place = output_ ? place_ + position * output_->array.strides[2] : 0;
  Claims::Cursor next = claims_->make_room(members_);
  Claim* const first = next.claim;
  const auto claim = [&](T label, int support) {
    *next.claim++ = {place,       Bits(label),       uint16_t(support),
                     level_count, lowest == highest, uint16_t(full_support_ - full_)};
    for (const uint8_t flags : silent_flags_) *next.voters++ = flags;
  };
  if (lowest == highest) {
    claim(highest, full_);
    return claims_->keep(next);
  }
  for (T label = highest, lower = lowest;; label = lower, lower = lowest) {
    uint8_t* const voters = next.voters;
    claim(label, support_of(label));
    for (const int k : speakers_) {
      const T vote = vote_of(k);
      voters[unsigned(k) / 8] |= uint8_t((vote == label) << unsigned(k) % 8);
      lower = std::max(lower, vote < label ? vote : lowest);
    }
    if (label == lowest || !has_labels) break;
  }
  close_pixel(first, next.claim - first);
  if (!has_labels) first->level = level_of(first->support, full_ - first->support);
  claims_->keep(next);
}

template <class T>
void SpeakersClaims::add_hard(const Segment& segment, const uint8_t* contested) {
  const int count = scan_kernels().list(contested, 0, segment.length, positions_.data());
  if (count == 0) return;
  const Shape shape = ensemble_.shape;
  const Index begin = std::max<Index>(segment.x + positions_[0] - 1, 0);
  const int length = int(std::min(segment.x + positions_[count - 1] + 2, shape[2]) - begin);
  const int used = shape[0] > 1 ? sides : 3;
  Segment segments[sides];
  const void* const* rows[sides];
  for (int side = 0; side < used; ++side) {
    segments[side] = {std::clamp<Index>(segment.z + side_steps[side][0], 0, shape[0] - 1),
                      std::clamp<Index>(segment.y + side_steps[side][1], 0, shape[1] - 1), begin,
                      length};
    rows[side] = readers_[side].read(segments[side]);
  }
  const Silence& silence = ensemble_.silence;
  const bool is_binary = ensemble_.kind == Kind::binary;
  const auto vote_at = [&](int side, int x, int k) {
    const T value = static_cast<const T*>(rows[side][k])[x];
    return is_binary ? T(value != 0) : value;
  };
  for (int i = 0; i < count; ++i) {
    const int x = int(segment.x + positions_[i] - begin);
    const uint8_t* speaks = silence.at(segments[0], x);
    const auto support_of = [&](T label) {
      const int left = std::max(x - 1, 0), right = std::min(x + 1, length - 1);
      const uint8_t *speaks_left = silence.at(segments[0], left),
                    *speaks_right = silence.at(segments[0], right);
      const uint8_t* speaks_beside[sides];
      for (int side = 1; side < used; ++side) speaks_beside[side] = silence.at(segments[side], x);
      int own = 0, shift = 0;
      for (const int k : speakers_) {
        const int here = vote_at(0, x, k) == label;
        const auto change = [&](int side, int there) {
          return (vote_at(side, there, k) == label) - here;
        };
        int changes = speaks_left[k] * change(0, left) + speaks_right[k] * change(0, right);
        for (int side = 1; side < used; ++side) changes += speaks_beside[side][k] * change(side, x);
        own += here * weights_[k], shift += changes * weights_[k];
      }
      return support_unit * own + std::clamp(shift, -most_shift(full_), most_shift(full_));
    };
    add_pixel<T>(positions_[i], speaks, [&](int k) { return vote_at(0, x, k); }, support_of);
  }
}

void SpeakersClaims::add_soft(Scanner& scanner) {
  const BlockFormat format = scanner.open_format();
  const int classes = ensemble_.classes;
  for (int block = 0; block < open_.blocks(); ++block) {
    decode_kernels().labels(format, open_.values(block), labels_.data());
    decode_kernels().masses(open_.values(block), format.dtype, members_ * classes, ensemble_.one(),
                            {0, 1}, masses_.data());
    for (int p = 0; p < std::min(lanes, open_.size() - block * lanes); ++p) {
      const uint8_t* speaks = open_.speakers(block)[p];
      const auto support_of = [&](int32_t label) {
        const int32_t* masses = &masses_[(classes > 1 ? label : 0) * lanes + p];
        uint64_t sum = 0;
        for (const Index k : speakers_) sum += uint64_t(weights_[k]) * masses[k * classes * lanes];
        return int(sum * support_unit / full_mass);
      };
      add_pixel<int32_t>(
          open_.positions(block)[p], speaks, [&](int k) { return labels_[k * lanes + p]; },
          support_of);
    }
  }
}

}  // namespace tv
