#include "fusion/soft_claims.hpp"

#include "simd/consensus_kernels.hpp"

namespace tv {

SoftClaims::SoftClaims(const Ensemble& ensemble, const MemberWeights& weights,
                       const BlockFormat& format)
    : ensemble_(ensemble),
      weights_(weights),
      format_(format),
      full_support_(full_support(weights)),
      planes_(int(divide_up(ensemble.size(), 8))),
      labels_(Index(ensemble.size()) * lanes),
      masses_(Index(ensemble.size()) * ensemble.classes * lanes),
      sums_(Index(ensemble.classes) * lanes),
      voters_(planes_ * lanes) {}

void SoftClaims::add(const void* block, int count, const Index* places, Claims& claims) {
  const int n = ensemble_.size(), classes = ensemble_.classes;
  decode_kernels().labels(format_, block, labels_.data());
  decode_kernels().masses(block, format_.dtype, n * classes, ensemble_.one(), {0, 1},
                          masses_.data());
  consensus_kernels().weigh_masses(masses_.data(), weights_.data(), n, classes, sums_.data());
  const bool has_classes = ensemble_.kind == Kind::classes;
  if (!has_classes) consensus_kernels().pack_voters(labels_.data(), n, voters_.data());
  Claims::Cursor next = claims.make_room(Index(lanes) * std::min(n, classes));
  for (int p = 0; p < count; ++p) {
    has_classes ? add_classes(p, places[p], next) : add_foreground(p, places[p], next);
  }
  claims.keep(next);
}

uint16_t SoftClaims::support_of(int label, int lane) const {
  return uint16_t(uint64_t(sums_[label * lanes + lane]) * support_unit / full_mass);
}

void SoftClaims::add_foreground(int lane, Index place, Claims::Cursor& next) const {
  const uint16_t support = support_of(0, lane);
  *next.claim++ = {place, 1, support, level_of(support, full_support_ - support), true};
  for (int plane = 0; plane < planes_; ++plane) *next.voters++ = voters_[plane * lanes + lane];
}

void SoftClaims::add_classes(int lane, Index place, Claims::Cursor& next) const {
  const int n = ensemble_.size();
  const int32_t* votes = &labels_[lane];
  Claim* const first = next.claim;
  int label = 0;
  for (int k = 0; k < n; ++k) label = std::max(label, votes[k * lanes]);
  while (label >= 0) {
    int lower = -1;
    std::fill_n(next.voters, planes_, 0);
    for (int k = 0; k < n; ++k) {
      const int vote = votes[k * lanes];
      next.voters[k / 8] |= uint8_t((vote == label) << k % 8);
      lower = std::max(lower, vote < label ? vote : -1);
    }
    next.voters += planes_;
    *next.claim++ = {place, uint64_t(label), support_of(label, lane), 0, false};
    label = lower;
  }
  close_pixel(first, next.claim - first);
}

}  // namespace tv
