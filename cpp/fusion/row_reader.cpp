#include "fusion/row_reader.hpp"

#include <algorithm>
#include <cstring>

#include "base/segments.hpp"
#include "simd/convert_kernels.hpp"
#include "simd/logit_kernels.hpp"

namespace tv {
namespace {

bool needs_conversion(Dtype from, Dtype to) {
  return to == Dtype::boolean ? item_size(from) > 1 : from != to;
}

bool is_readable(const Array& member, Dtype as) {
  return member.is_plain() && !needs_conversion(member.dtype, as);
}

template <class T>
T reversed_bytes(T value) {
  T result = 0;
  for (unsigned i = 0; i < sizeof(T); ++i) result = T(result << 8 | (value >> 8 * i & 255));
  return result;
}

// Pads a short row with zeros to a whole chunk.
void make_plain(const Array& array, const char* source, int length, char* target) {
  with_bits(array.dtype, [=, stride = array.strides[2], swap = array.byte_swapped](auto type) {
    auto* values = reinterpret_cast<decltype(type)*>(target);
    if (length < chunk) std::fill_n(values, chunk, 0);
    if (stride == sizeof type) {
      std::memcpy(values, source, length * sizeof type);
    } else {
      for (int x = 0; x < length; ++x) std::memcpy(values + x, source + x * stride, sizeof type);
    }
    if (swap) std::transform(values, values + length, values, reversed_bytes<decltype(type)>);
  });
}

// The bits of probability 1.
uint64_t certain_bits(Dtype dtype) {
  switch (dtype) {
    case Dtype::u8:
      return 0xff;
    case Dtype::u16:
      return 0xffff;
    case Dtype::f16:
      return 0x3c00;
    case Dtype::f32:
      return 0x3f800000;
    case Dtype::f64:
      return 0x3ff0000000000000;
    default:
      return 1;
  }
}

}  // namespace

RowReader::RowReader(const Ensemble& ensemble, int max_length)
    : ensemble_(ensemble),
      // The extra chunk keeps rows of a round length out of each other's cache sets.
      padded_length_(round_up(max_length, chunk) + chunk),
      rows_(size_t(ensemble.size()) * ensemble.classes) {
  for (const Array& member : ensemble.members) {
    in_place_.push_back(is_readable(member, ensemble.dtype));
  }
}

const void* const* RowReader::read(const Segment& segment, bool copy) {
  const Index length = segment.length;
  if (ensemble_.silence) find_silent_runs(segment);
  for (int k = 0; k < ensemble_.size(); ++k) {
    if (ensemble_.logits) {
      read_logits(k, segment);
      continue;
    }
    const Array& member = ensemble_.members[k];
    const bool in_place = in_place_[k] && length >= chunk && !copy && !is_silent_somewhere(k);
    Index row = Index(k) * ensemble_.classes;
    for (int c = 0; c < ensemble_.classes; ++c, ++row) {
      const char* source = member.at(segment, c);
      if (in_place) {
        rows_[row] = source;
        continue;
      }
      char* target = own_row(row);
      if (copy || needs_conversion(member.dtype, ensemble_.dtype)) {
        convert(k, c, source, segment.length, target, copy);
      } else {
        copy_plain(k, c, source, segment.length, target);
      }
      if (copy && ensemble_.is_soft() && is_float(member.dtype)) {
        convert_kernels().clip(target, ensemble_.dtype, std::max(segment.length, chunk),
                               max_overshoot);
      }
      rows_[row] = target;
    }
  }
  return rows_.data();
}

char* RowReader::own_row(Index row) {
  const Index row_bytes = padded_length_ * item_size(ensemble_.dtype);
  return converted_.reserve(rows_.size() * row_bytes) + row * row_bytes;
}

void RowReader::read_logits(int k, const Segment& segment) {
  const int classes = ensemble_.classes;
  const Index first = Index(k) * classes, row_bytes = padded_length_ * item_size(ensemble_.dtype);
  for (int c = 0; c < classes; ++c) {
    const char* source = ensemble_.members[k].at(segment, c);
    rows_[first + c] = source;
    if (in_place_[k] && segment.length >= chunk) continue;
    char* target = logits_.reserve(classes * row_bytes) + c * row_bytes;
    convert(k, c, source, segment.length, target);
    rows_[first + c] = target;
  }
  logit_kernels().to_probabilities(&rows_[first], classes, ensemble_.dtype,
                                   std::max(segment.length, chunk), own_row(first), row_bytes);
  for (int c = 0; c < classes; ++c) {
    char* row = own_row(first + c);
    // The padding of a short row stays 0.
    const Index size = item_size(ensemble_.dtype);
    if (segment.length < chunk) std::fill(row + segment.length * size, row + chunk * size, 0);
    silence(k, c, ensemble_.dtype, row);
    rows_[first + c] = row;
  }
}

void RowReader::find_silent_runs(const Segment& segment) {
  silent_runs_.clear();
  ensemble_.silence.groups.each_run(segment, [&](int32_t group, int begin, int end) {
    if (group != 0) silent_runs_.push_back({ensemble_.silence.in(group), begin, end});
  });
}

bool RowReader::is_silent_somewhere(int k) const {
  const auto is_silent = [k](const SilentRun& run) { return !run.speaks[k]; };
  return !silent_runs_.empty() && std::any_of(silent_runs_.begin(), silent_runs_.end(), is_silent);
}

// In the member's own dtype.
void RowReader::copy_plain(int k, int layer, const char* source, int length, char* target) const {
  const Array& member = ensemble_.members[k];
  make_plain(member, source, length, target);
  silence(k, layer, member.dtype, target);
}

void RowReader::silence(int k, int layer, Dtype dtype, char* row) const {
  if (silent_runs_.empty()) return;
  with_bits(dtype, [&](auto type) {
    using T = decltype(type);
    const bool is_unscaled = !is_float(dtype) && ensemble_.on[k] == 1;
    const uint64_t certain = is_unscaled ? 1 : certain_bits(dtype);
    const T background = T(ensemble_.classes > 1 && layer == 0 ? certain : 0);
    T* const values = reinterpret_cast<T*>(row);
    for (const SilentRun& run : silent_runs_) {
      if (!run.speaks[k]) std::fill(values + run.begin, values + run.end, background);
    }
  });
}

void RowReader::convert(int k, int layer, const char* source, int length, char* target, bool copy) {
  const ConvertKernels& kernels = convert_kernels();
  const Array& member = ensemble_.members[k];
  const void* values = source;
  Dtype from = member.dtype;
  if (!member.is_plain() || length < chunk || is_silent_somewhere(k)) {
    copy_plain(k, layer, source, length, packed_.reserve(padded_length_ * sizeof(double)));
    values = packed_.data(), length = std::max(length, chunk);
  }
  if (from == Dtype::f16 && ensemble_.dtype == Dtype::f32 && ensemble_.is_soft() && !copy) {
    return kernels.widen_halves(static_cast<const uint16_t*>(values), length,
                                reinterpret_cast<float*>(target));
  }
  // Two types are first made ordinary: halves, and bools, whose true may be any byte.
  if (from == Dtype::f16) {
    kernels.widen_halves(static_cast<const uint16_t*>(values), length,
                         widened_.reserve(padded_length_));
    values = widened_.data(), from = Dtype::f32;
  } else if (from == Dtype::boolean) {
    auto* flags = reinterpret_cast<uint8_t*>(widened_.reserve(padded_length_));
    kernels.to_flags(values, from, length, 0, flags);
    values = flags;
  }
  const Dtype to = ensemble_.dtype;
  const double on = ensemble_.on[k];
  if (is_float(to)) return kernels.to_floats(values, from, length, on, to, target);
  const bool expected = to == Dtype::boolean ? kernels.to_flags(values, from, length, on,
                                                                reinterpret_cast<uint8_t*>(target))
                                             : kernels.to_labels(values, from, length, to, target);
  if (!expected) throw UnexpectedValue();
}

bool reads_in_place(const Ensemble& ensemble) {
  const auto is_ready = [&](const Array& member) { return is_readable(member, ensemble.dtype); };
  return !ensemble.logits &&
         std::all_of(ensemble.members.begin(), ensemble.members.end(), is_ready);
}

void write_probabilities(const Ensemble& ensemble, const std::vector<Array>& outputs, int threads) {
  std::vector<Array> arrays = ensemble.arrays();
  arrays.insert(arrays.end(), outputs.begin(), outputs.end());
  const Segments segments(ensemble.shape, arrays, cached_length(ensemble));
  segments.visit(threads_worth_starting(ensemble.bytes(), threads), [&] {
    auto write = [&, reader = RowReader(ensemble, segments.max_length())](
                     const Segment& segment) mutable {
      const void* const* row = reader.read(segment);
      for (const Array& output : outputs) {
        for (int c = 0; c < ensemble.classes; ++c) {
          std::memcpy(output.at(segment, c), *row++, segment.length * item_size(ensemble.dtype));
        }
      }
    };
    return std::make_unique<decltype(write)>(std::move(write));
  });
}

int cached_length(const Ensemble& ensemble) {
  const Index pixel_bytes = Index(ensemble.size()) * ensemble.classes * item_size(ensemble.dtype);
  return int(std::clamp<Index>((256 << 10) / pixel_bytes / chunk * chunk, 8 * chunk, 16384));
}

}  // namespace tv
