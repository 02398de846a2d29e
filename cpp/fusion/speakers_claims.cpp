#include "fusion/speakers_claims.hpp"

#include <limits>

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

// support_of(label, full) is told the support that all speakers together could give.
template <class T, class Vote, class Support>
void SpeakersClaims::add_pixel(int position, const uint8_t* speaks, Vote vote_of,
                               Support support_of) {
  using Bits = std::make_unsigned_t<T>;
  const int n = members_, planes = claims_->planes();
  T highest = std::numeric_limits<T>::min(), lowest = std::numeric_limits<T>::max();
  int full = 0;
  for (int k = 0; k < n; ++k) {
    if (!speaks[k]) continue;
    full += support_unit * weights_[k];
    highest = std::max(highest, vote_of(k)), lowest = std::min(lowest, vote_of(k));
  }
  if (lowest > highest) return;
  const bool is_agreed = lowest == highest;
  const bool has_labels = ensemble_.kind == Kind::labels || ensemble_.kind == Kind::classes;
  const Index place = output_ ? place_ + position * output_->array.strides[2] : 0;
  Claims::Cursor next = claims_->make_room(n);
  Claim* const first = next.claim;
  for (T label = highest, lower = lowest;; label = lower, lower = lowest) {
    std::fill_n(next.voters, planes, 0);
    for (int k = 0; k < n; ++k) {
      const T vote = vote_of(k);
      const unsigned flag = speaks[k] ? k : n + k;
      next.voters[flag / 8] |= uint8_t((!speaks[k] || (vote == label && !is_agreed)) << flag % 8);
      if (speaks[k] && vote < label) lower = std::max(lower, vote);
    }
    next.voters += planes;
    const int support = is_agreed ? full : support_of(label, full);
    *next.claim++ = {place, Bits(label), uint16_t(support),
                     0,     false,       uint16_t(full_support_ - full)};
    if (label == lowest || !has_labels) break;
  }
  close_pixel(first, next.claim - first);
  if (!has_labels) first->level = level_of(first->support, full - first->support);
  if (is_agreed) first->level = level_count;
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
  const bool is_binary = ensemble_.kind == Kind::binary;
  const auto vote_at = [&](int side, int x, int k) {
    const T value = static_cast<const T*>(rows[side][k])[x];
    return is_binary ? T(value != 0) : value;
  };
  for (int i = 0; i < count; ++i) {
    const int x = int(segment.x + positions_[i] - begin);
    const uint8_t* speaks = ensemble_.silence.at(segments[0], x);
    const auto support_of = [&](T label, int full) {
      int own = 0, shift = 0;
      for (int k = 0; k < members_; ++k)
        own += speaks[k] * (vote_at(0, x, k) == label) * weights_[k];
      const auto look = [&](int side, int there) {
        const uint8_t* speaks_there = ensemble_.silence.at(segments[side], there);
        for (int k = 0; k < members_; ++k) {
          const int change = (vote_at(side, there, k) == label) - (vote_at(0, x, k) == label);
          shift += (speaks[k] & speaks_there[k]) * change * weights_[k];
        }
      };
      look(0, std::max(x - 1, 0)), look(0, std::min(x + 1, length - 1));
      for (int side = 1; side < used; ++side) look(side, x);
      return support_unit * own + std::clamp(shift, -most_shift(full), most_shift(full));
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
      const auto support_of = [&](int32_t label, int) {
        const int32_t* masses = &masses_[(classes > 1 ? label : 0) * lanes + p];
        uint64_t sum = 0;
        for (Index k = 0; k < members_; ++k) {
          sum += uint64_t(speaks[k] * weights_[k]) * masses[k * classes * lanes];
        }
        return int(sum * support_unit / full_mass);
      };
      add_pixel<int32_t>(
          open_.positions(block)[p], speaks, [&](int k) { return labels_[k * lanes + p]; },
          support_of);
    }
  }
}

}  // namespace tv
