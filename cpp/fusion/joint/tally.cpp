#include "fusion/joint/tally.hpp"

#include <utility>

#include "simd/vote_kernels.hpp"

namespace tv::joint {

Tally::Tally(const Ensemble& masks, const PixelSet& open, const Geometry& geometry,
             const Output& output)
    : masks_(masks), open_(open), geometry_(geometry), output_(output), codes_(masks, geometry) {}

void Tally::vote(const Box& tile, const std::vector<Matches>& matches) {
  const Box box = open_.bounds(tile);
  if (box.is_empty()) return;
  read_labels(box.grown(geometry_.search_radius));
  std::vector<const Matches*> near_row;
  const std::vector<Index> near_box = geometry_.tiles_in(box.grown(geometry_.patch_radius));
  box.each_row([&](Index z, Index y) {
    checkpoint();
    const auto patches = [&](Index begin, Index end) {
      return Box{{z, y, begin}, {z + 1, y + 1, end}}.grown(geometry_.patch_radius);
    };
    near_row.clear();
    for (const Index number : near_box) {
      const Box met = patches(box.begin[2], box.end[2]).inside(matches[number].box);
      if (!met.is_empty()) near_row.push_back(&matches[number]);
    }
    const uint8_t* flags = open_.row(z, y);
    for (Index x = box.begin[2]; x < box.end[2]; ++x) {
      if (!flags[x]) continue;
      const int place = geometry_.place(z - box.begin[0], y - box.begin[1], x - box.begin[2]);
      const uint8_t* speaks = masks_.silence ? masks_.silence.at({z, y, x, 1}, 0) : nullptr;
      for (const Matches* near : near_row)
        count(*near, patches(x, x + 1), codes_[0] + place, speaks);
      decide({z, y, x, 1});
    }
  });
}

void Tally::read_labels(const Box& box) {
  code_by_label_.clear(), labels_.clear();
  const bool binary = masks_.kind == Kind::binary;
  with_integer(masks_.dtype, [&](auto type) {
    using T = decltype(type);
    // Labels come in runs, which spares most look-ups.
    T last = 0;
    int32_t code = code_of(0);
    codes_.read(box, [&](int, const void* row, int length, int32_t* codes) {
      const T* labels = static_cast<const T*>(row);
      for (int x = 0; x < length; ++x) {
        if (labels[x] != last) last = labels[x], code = code_of(binary ? last != 0 : int64_t(last));
        codes[x] = code;
      }
    });
  });
  votes_.assign(labels_.size(), 0);
  voted_for_.resize(labels_.size());
  if (masks_.silence) hide_labels(box);
}

void Tally::hide_labels(const Box& box) {
  const auto nearest = [&](int axis, Index at) {
    return std::clamp<Index>(at, 0, masks_.shape[axis] - 1);
  };
  box.each_row([&](Index z, Index y) {
    for (Index x = box.begin[2]; x < box.end[2]; ++x) {
      const uint8_t* speaks =
          masks_.silence.at({nearest(0, z), nearest(1, y), nearest(2, x), 1}, 0);
      const int place = geometry_.place(z - box.begin[0], y - box.begin[1], x - box.begin[2]);
      for (int k = 0; k < masks_.size(); ++k) {
        if (!speaks[k]) codes_[k][place] = no_vote;
      }
    }
  });
}

int32_t Tally::code_of(int64_t label) {
  const auto [entry, is_new] = code_by_label_.try_emplace(label, int32_t(labels_.size()));
  if (is_new) labels_.push_back(label);
  return entry->second;
}

// Adds the votes of the patches centred in `patch`. `codes` is where their sources count from.
// `speaks` tells which atlases have a say at the pixel, and is null if all have one everywhere.
void Tally::count(const Matches& matches, const Box& patch, const int32_t* codes,
                  const uint8_t* speaks) {
  const Box box = patch.inside(matches.box);
  if (box.is_empty()) return;
  const Index left = box.begin[2] - matches.box.begin[2], right = left + box.extent(2);
  int64_t* votes = votes_.data();
  int32_t* voted_for = voted_for_.data();
  Index candidates = candidates_;
  box.each_row([&](Index z, Index y) {
    const int32_t* firsts = matches.firsts_of_row(z, y);
    const Match* end = matches.list.data() + firsts[right];
    for (const Match* match = matches.list.data() + firsts[left]; match < end; ++match) {
      const int32_t code = codes[match->source];
      if (speaks && (code == no_vote || !speaks[match->source / geometry_.window_size])) continue;
      if (votes[code] == 0) voted_for[candidates++] = code;
      votes[code] += match->weight;
    }
  });
  candidates_ = candidates;
}

// Writes the result, and clears the votes.
void Tally::decide(const Segment& pixel) {
  const bool is_unsigned = masks_.dtype == Dtype::u64;
  const auto is_higher = [=](int64_t a, int64_t b) {
    return is_unsigned ? uint64_t(a) > uint64_t(b) : a > b;
  };
  // Without any patch, the arithmetic vote stands.
  if (candidates_ == 0) return;
  bool tied = false;
  int64_t total = 0, foreground = 0, most = 0, winner = 0;
  for (Index i = 0; i < candidates_; ++i) {
    const int32_t code = voted_for_[i];
    const int64_t votes = std::exchange(votes_[code], 0), label = labels_[code];
    total += votes;
    if (label != 0) foreground += votes;
    if (votes >= most) tied = votes == most;
    if (votes > most || (votes == most && is_higher(label, winner))) most = votes, winner = label;
  }
  candidates_ = 0;

  const bool binary = masks_.kind == Kind::binary;
  const double share = double(binary ? foreground : most) / double(total);
  if (binary) {
    const bool passes = foreground > 0 && share >= masks_.cutoff - tally_tolerance;
    tied = passes && foreground < total && share <= masks_.cutoff + tally_tolerance;
    winner = passes ? int64_t(output_.on) : 0;
  }
  char* result = output_.array.at(pixel);
  if (output_.product == Product::probability) {
    *reinterpret_cast<float*>(result) = float(share);
  } else if (output_.product == Product::tied) {
    *result = tied;
  } else {
    with_bits(output_.array.dtype, [&](auto type) {
      *reinterpret_cast<decltype(type)*>(result) = decltype(type)(winner);
    });
  }
}

}  // namespace tv::joint
