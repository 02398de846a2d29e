#include "fusion/bit_bands.hpp"

#include <cstring>

namespace tv {
namespace {

constexpr Index band_bytes = 256 << 10, widest_band = 8192, fewest_rows = 8, fewest_slices = 16;

Index planes_of(const Ensemble& ensemble) { return divide_up(ensemble.size(), 8); }

// Parts of nearly equal size, at most `longest`.
std::vector<Range> split(Index start, Index size, Index longest) {
  std::vector<Range> parts;
  const Index count = divide_up(size, longest);
  for (Index i = 0; i < count; ++i) {
    parts.push_back({start + size * i / count, start + size * (i + 1) / count});
  }
  return parts;
}

}  // namespace

std::vector<Tile> cut_into_bands(const Ensemble& ensemble, const Box& box, int threads) {
  if (pixel_count(box.shape) == 0) return {};
  const Index pixels = band_bytes / (planes_of(ensemble) + 4);
  const Index width = std::min({box.shape[2], widest_band, pixels / fewest_rows});
  const auto along_x = split(box.start[2], box.shape[2], width);
  const auto along_y = split(box.start[1], box.shape[1], pixels / width);
  // Each cut along z has two slices read twice, so there are only enough to keep threads busy.
  const Index slabs = divide_up(threads > 1 ? 4 * threads : 1, along_x.size() * along_y.size());
  const Index depth = std::max(divide_up(box.shape[0], slabs), fewest_slices);

  std::vector<Tile> tiles;
  for (const Range z : split(box.start[0], box.shape[0], depth)) {
    for (const Range y : along_y) {
      for (const Range x : along_x) {
        Tile& tile = tiles.emplace_back(Tile{{z, y, x}, {}});
        for (int axis = 0; axis < 3; ++axis) {
          tile.reach[axis] = {std::max<Index>(tile.core[axis].begin - 1, 0),
                              std::min(tile.core[axis].end + 1, ensemble.shape[axis])};
        }
      }
    }
  }
  return tiles;
}

BitBand::BitBand(const Ensemble& ensemble)
    : ensemble_(ensemble),
      planes_(int(planes_of(ensemble))),
      max_length_(cached_length(ensemble)),
      scanner_(ensemble, {}, max_length_),
      targets_(planes_) {}

void BitBand::enter(const Tile& tile) {
  const int width = int(tile.reach[2].size()), size = width * int(tile.core[1].size());
  if (width != width_ || size > size_) {
    std::fill_n(neighbours_.reserve(size), size, 3);
    for (int row = 0; row < size; row += width) {
      neighbours_[row] &= ~1;
      neighbours_[row + width - 1] &= ~2;
    }
  }
  tile_ = tile, width_ = width, size_ = size;
  next_to_pack_ = tile.reach[0].begin;
  rows_are_joined_ = std::all_of(
      ensemble_.members.begin(), ensemble_.members.end(),
      [&](const Array& member) { return member.strides[1] == width * member.strides[2]; });

  // The kernels write whole chunks, which may end past the last row.
  plane_step_ = round_up(size + 2 * width, chunk) + chunk;
  ring_.reserve(std::min<Index>(ensemble_.shape[0], 3) * (planes_ + 2) * plane_step_);
  for (auto* flags : {&differs_, &agreed_}) flags->reserve(plane_step_);
  disputed_.reserve(plane_step_);
}

void BitBand::pack(Index z) {
  const Range core = tile_.core[1], rows = tile_.reach[1];
  const Index run = rows_are_joined_ ? rows.size() : 1, run_length = run * width_;
  for (Index y = rows.begin; y < rows.end; y += run) {
    for (Index x = 0; x < run_length; x += max_length_) {
      uint8_t* next = slice(z) + (y - core.begin) * width_ + x;
      for (uint8_t*& target : targets_) target = next, next += plane_step_;
      const int length = int(std::min<Index>(max_length_, run_length - x));
      scanner_.pack_bits({z, y, tile_.reach[2].begin + x, length}, targets_.data(), next,
                         next + plane_step_);
    }
  }
  for (int plane = 0; plane < planes_; ++plane) {
    uint8_t *first = slice(z) + plane * plane_step_, *end = first + size_;
    if (rows.begin == core.begin) std::memcpy(first - width_, first, width_);
    if (rows.end == core.end) std::memcpy(end, end - width_, width_);
  }
}

void BitBand::load(Index z) {
  z_ = z;
  while (next_to_pack_ < std::min(z + 2, tile_.reach[0].end)) pack(next_to_pack_++);
  const uint8_t* all = slice(z) + planes_ * plane_step_;
  scan_kernels().split_labels(all, all + plane_step_, Dtype::u8, size_, differs_.data(),
                              agreed_.data());
  const auto leave_out = [&](int column) {
    for (int at = column; at < size_; at += width_) differs_[at] = agreed_[at] = 0;
  };
  if (tile_.reach[2].begin < tile_.core[2].begin) leave_out(0);
  if (tile_.reach[2].end > tile_.core[2].end) leave_out(width_ - 1);
  disputed_count_ = scan_kernels().list(differs_.data(), 0, size_, disputed_.data());
}

const uint8_t* BitBand::bits(int offset) const {
  return slice(std::clamp<Index>(z_ + offset, 0, ensemble_.shape[0] - 1));
}

}  // namespace tv
