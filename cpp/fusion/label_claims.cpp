#include "fusion/label_claims.hpp"

#include <cstring>

#include "fusion/prefetcher.hpp"

namespace tv {
namespace {

constexpr int strip_length = 8, strips_per_chunk = chunk / strip_length;

Index strips_that_stay_in_cache(const Ensemble& ensemble, int sides) {
  return std::clamp(cached_length(ensemble) / (sides * chunk), 1, 8) * strips_per_chunk;
}

Ensemble as_one_row(const Ensemble& ensemble, Index length, Buffer<char>& storage) {
  Ensemble row = ensemble;
  row.shape = {1, 1, length};
  Index bytes = 0;
  for (const Array& member : row.members) bytes += length * item_size(member.dtype);
  char* next = storage.reserve(bytes);
  for (Array& member : row.members) {
    member.data = next;
    member.strides = {0, 0, item_size(member.dtype)};
    next += length * item_size(member.dtype);
  }
  return row;
}

}  // namespace

LabelClaims::LabelClaims(const Ensemble& ensemble, const MemberWeights& weights)
    : ensemble_(ensemble),
      weights_(weights),
      most_shift_(most_shift(weights)),
      sides_(ensemble.shape[0] > 1 ? 5 : 3),
      capacity_(strips_that_stay_in_cache(ensemble, sides_)),
      strips_(capacity_),
      pixels_(capacity_ * strip_length),
      gathered_(as_one_row(ensemble, sides_ * capacity_ * strip_length, stored_)),
      reader_(gathered_, int(gathered_.shape[2])),
      labels_(Index(ensemble.size()) * chunk),
      counts_(chunk),
      supports_(Index(ensemble.size()) * chunk),
      voters_(ensemble.size() * divide_up(ensemble.size(), 8) * chunk) {}

const int32_t* LabelClaims::add(const Row& row, Index row_end, const int32_t* next,
                                const int32_t* end) {
  const Index width = ensemble_.shape[2];
  Pixel* pixel = &pixels_[pixel_count_];
  while (next < end && *next < row_end && !is_full()) {
    // A strip that lies within its row is quicker to gather.
    const Index x = row.x + *next;
    const Index start =
        width >= strip_length && x + 1 < width ? std::min(x - 1, width - strip_length) : x - 1;
    const Index origin = start - row.x, stop = std::min(origin + strip_length - 1, row_end);
    const Index first_lane = strip_count_ * strip_length;
    strips_[strip_count_++] = {row.z, row.y, start};
    // The slice behind this one has not been read yet.
    if (row.z + 1 < ensemble_.shape[0]) {
      for (const Array& each : ensemble_.members) prefetch(each.at({row.z + 1, row.y, x, 1}));
    }
    for (; next < end && *next < stop; ++next) {
      *pixel++ = {first_lane + *next - origin, row.place + *next * row.step};
    }
  }
  pixel_count_ = pixel - pixels_.data();
  return next;
}

// Past an edge of the image, the pixel at the edge repeats.
template <class T>
void LabelClaims::gather_member(const Array& member, Index step, T* row) const {
  const Shape shape = ensemble_.shape, strides = member.strides;
  const bool has_z = sides_ == 5, is_dense = strides[2] == sizeof(T);
  const char* const data = member.data;
  for (const Strip *next = strips_.data(), *end = next + strip_count_; next < end; ++next) {
    const Strip strip = *next;
    const char* centre = data + strip.z * strides[0] + strip.y * strides[1];
    const auto each_side = [&](auto copy) {
      copy(strip.y > 0 ? centre - strides[1] : centre, row);
      copy(centre, row + step);
      copy(strip.y + 1 < shape[1] ? centre + strides[1] : centre, row + 2 * step);
      if (!has_z) return;
      copy(strip.z > 0 ? centre - strides[0] : centre, row + 3 * step);
      copy(strip.z + 1 < shape[0] ? centre + strides[0] : centre, row + 4 * step);
    };
    if (is_dense && strip.x >= 0 && strip.x + strip_length <= shape[2]) {
      each_side([&](const char* source, T* target) {
        std::memcpy(target, source + strip.x * Index(sizeof(T)), strip_length * sizeof(T));
      });
    } else {
      each_side([&](const char* source, T* target) {
        for (int p = 0; p < strip_length; ++p) {
          const Index x = std::clamp<Index>(strip.x + p, 0, shape[2] - 1);
          std::memcpy(target + p, source + x * strides[2], sizeof(T));
        }
      });
    }
    row += strip_length;
  }
}

Neighbourhoods LabelClaims::gather() {
  for (; strip_count_ % strips_per_chunk; ++strip_count_) strips_[strip_count_] = strips_[0];
  const Index step = strip_count_ * strip_length;
  for (int k = 0; k < ensemble_.size(); ++k) {
    with_bits(ensemble_.members[k].dtype, [&](auto type) {
      auto* row = reinterpret_cast<decltype(type)*>(gathered_.members[k].data);
      gather_member(ensemble_.members[k], step, row);
    });
  }
  const void* const* rows = reader_.read({0, 0, 0, int(sides_ * step)});
  return {rows, ensemble_.size(), ensemble_.dtype, step, sides_ == 5};
}

template <class T>
void LabelClaims::add_labels(const Pixel* pixel, const Pixel* end, Claims& claims) const {
  const T* labels = reinterpret_cast<const T*>(labels_.data());
  const uint16_t *counts = counts_.data(), *supports = supports_.data();
  const uint8_t* voters = voters_.data();
  const Index planes = claims.planes();
  Claims::Cursor next = claims.make_room(Index(chunk) * ensemble_.size());
  for (; pixel < end; ++pixel) {
    const Index lane = size_t(pixel->lane) % chunk, place = pixel->place, count = counts[lane];
    if (count == 2) {
      // By far the commonest case is spared the search for rivals.
      const uint16_t high = supports[lane], low = supports[chunk + lane];
      next.claim[0] = {place, labels[lane], high, level_of(high, low), false};
      next.claim[1] = {place, labels[chunk + lane], low, level_of(low, high), true};
    } else {
      for (Index i = 0; i < count; ++i) {
        next.claim[i] = {place, labels[i * chunk + lane], supports[i * chunk + lane], 0, false};
      }
      close_pixel(next.claim, count);
    }
    next.claim += count;
    for (Index i = 0; i < count * planes; ++i) *next.voters++ = voters[i * chunk + lane];
  }
  claims.keep(next);
}

void LabelClaims::flush(Claims& claims) {
  if (strip_count_ == 0) return;
  const Neighbourhoods rows = gather();
  const Candidates candidates{counts_.data(), labels_.data(), supports_.data(), voters_.data()};
  const Pixel *pixel = pixels_.data(), *const last = pixel + pixel_count_;
  for (Index start = 0; start < rows.step; start += chunk) {
    consensus_kernels().find_candidates(rows, rows.step + start, weights_.data(), most_shift_,
                                        candidates);
    const Pixel* end = pixel;
    while (end < last && end->lane < start + chunk) ++end;
    with_bits(rows.dtype, [&](auto type) { add_labels<decltype(type)>(pixel, end, claims); });
    pixel = end;
  }
  strip_count_ = pixel_count_ = 0;
}

}  // namespace tv
