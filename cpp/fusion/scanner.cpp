#include "fusion/scanner.hpp"

#include <cstring>
#include <numeric>

#include "simd/convert_kernels.hpp"

namespace tv {
namespace {

// The bits of the least stored probability for which `holds`, which it must for 1.
template <class Holds>
uint64_t least_bits(const Ensemble& ensemble, Holds holds) {
  return with_probability(ensemble.dtype, [&](auto type) {
    const double one = ensemble.one();
    decltype(type) value = decltype(type)(one);
    uint64_t low = 0, high = 0;
    std::memcpy(&high, &value, sizeof value);
    while (low < high) {
      const uint64_t middle = (low + high) / 2;
      std::memcpy(&value, &middle, sizeof value);
      holds(value / one) ? high = middle : low = middle + 1;
    }
    return low;
  });
}

// The bits of -0 pass for a value above 1, so floats get a second try on a copy without it.
template <class Check>
void expect_values(const Ensemble& ensemble, Check check) {
  if (!check(false) && !(is_float(ensemble.dtype) && check(true))) throw UnexpectedValue();
}

}  // namespace

Scanner::Scanner(const Ensemble& ensemble, const Scoring& scoring, int max_length)
    : ensemble_(ensemble),
      hard_(scoring.hard || !ensemble.is_soft()),
      reader_(ensemble, max_length) {
  const Index padded = round_up(max_length, chunk);
  const int n = ensemble.size();
  for (auto* row : {&low_, &high_}) row->reserve(padded * std::max(2, item_size(ensemble.dtype)));
  for (auto* row : {&contested_, &foreground_, &mixed_, &full_}) row->reserve(padded);
  common_.zeroed(padded + chunk);  // counts are also read in chunks that start anywhere
  positions_.reserve(padded + lanes);
  input_ = {nullptr, n * ensemble.classes, ensemble.dtype, 0};

  if (ensemble.is_soft()) {
    const auto mass = [&](double p) { return mass_of(p, scoring.ramp); };
    cutoff_bits_ = least_bits(ensemble, [&](double p) { return p >= ensemble.cutoff; });
    limit_bits_ = least_bits(ensemble, [](double p) { return p >= 1; });
    if (!hard_) {
      some_bits_ = least_bits(ensemble, [&](double p) { return mass(p) > 0; });
      full_bits_ = least_bits(ensemble, [&](double p) { return mass(p) == full_mass; });
    }
  }
  if (ensemble.kind == Kind::labels && ensemble.on[0] > 0) limit_bits_ = uint64_t(ensemble.on[0]);
  if (ensemble.kind == Kind::binary) {
    // Wider members are checked as the reader narrows them.
    for (int k = 0; k < n; ++k) {
      on_bytes_.push_back(item_size(ensemble.members[k].dtype) == 1 ? uint8_t(ensemble.on[k]) : 0);
    }
    own_labels_ = {nullptr, int(divide_up(n, 8)), Dtype::u8, 0};
  } else if (ensemble.kind == Kind::classes) {
    own_labels_ = {nullptr, n, Dtype::u16, 0};
    class_rows_.resize(n);
    for (auto* row : {&class_low_, &class_high_}) row->reserve(padded * item_size(ensemble.dtype));
  }
  const Index row_bytes = (padded + chunk) * item_size(own_labels_.dtype);
  derived_.zeroed(own_labels_.count * row_bytes);
  for (int k = 0; k < own_labels_.count; ++k) derived_rows_.push_back(&derived_[k * row_bytes]);
  own_labels_.data = derived_rows_.data();
  // These distances count the pixels at which two members can be compared.
  mixes_silence_ = ensemble.silence && (scoring.distance == Distance::accuracy ||
                                        scoring.distance == Distance::euclidean);
}

Rows Scanner::read(const Segment& segment, bool copy) {
  input_.data = reader_.read(segment, copy);
  input_.length = own_labels_.length = segment.length;
  return input_;
}

void Scanner::load(const Segment& segment) {
  segment_ = segment;
  contested_known_ = false;
  expect_values(ensemble_, [&](bool copy) { return load_once(copy); });
}

bool Scanner::load_once(bool copy) {
  read(segment_, copy);
  if (ensemble_.kind == Kind::binary) {
    return kernels_.pack_bits(input_, on_bytes_.data(), (uint8_t* const*)derived_rows_.data(),
                              (uint8_t*)low_.data(), (uint8_t*)high_.data());
  }
  if (ensemble_.kind != Kind::classes) {
    own_labels_ = input_;
    return kernels_.extremes(input_, limit_bits_, low_.data(), high_.data());
  }
  Rows member = input_;
  member.count = ensemble_.classes;
  for (int k = 0; k < ensemble_.size(); ++k, member.data += member.count) {
    if (!kernels_.argmax(member, limit_bits_, class_high_.data(), (uint16_t*)derived_rows_[k])) {
      return false;
    }
  }
  return kernels_.extremes(own_labels_, ~uint64_t{0}, low_.data(), high_.data());
}

void Scanner::find_contested() {
  if (contested_known_) return;
  contested_known_ = true;
  any_foreground_ =
      ensemble_.kind == Kind::probabilities
          ? kernels_.split_range(low_.data(), high_.data(), input_.dtype, segment_.length,
                                 cutoff_bits_, cutoff_bits_, contested_.data(), foreground_.data())
          : kernels_.split_labels(low_.data(), high_.data(), own_labels_.dtype, segment_.length,
                                  contested_.data(), foreground_.data());
}

void Scanner::gather_all(Rows rows, int begin, int end, Pixels& pixels) {
  std::iota(positions_.data(), positions_.data() + (end - begin), begin);
  pixels.append(rows, positions_.data(), end - begin, ensemble_.silence, segment_);
}

bool Scanner::gather_flagged(Rows rows, const uint8_t* flags, int begin, int end, double dense,
                             Pixels& pixels) {
  const int count = kernels_.list(flags, begin, end, positions_.data());
  const bool all = count > dense * (end - begin);
  all ? gather_all(rows, begin, end, pixels)
      : pixels.append(rows, positions_.data(), count, ensemble_.silence, segment_);
  return all;
}

const uint8_t* Scanner::find_mixed(Pixels& mixed, double dense) {
  mixed.clear();
  const int length = segment_.length;
  if (hard_) {
    find_contested();
    if (mixes_silence_) ensemble_.silence.flag(segment_, contested_.data());
    const bool all = gather_flagged(own_labels_, contested_.data(), 0, length, dense, mixed);
    return any_foreground_ && !all ? foreground_.data() : nullptr;
  }
  if (ensemble_.kind == Kind::classes) return find_mixed_classes(mixed);
  const bool any_full = kernels_.split_range(low_.data(), high_.data(), input_.dtype, length,
                                             some_bits_, full_bits_, mixed_.data(), full_.data());
  if (mixes_silence_) ensemble_.silence.flag(segment_, mixed_.data());
  const bool all = gather_flagged(input_, mixed_.data(), 0, length, dense, mixed);
  return any_full && !all ? full_.data() : nullptr;
}

// Each foreground class is scored like a probability map of its own, so that the many classes that
// have no mass at a pixel cost nothing there.
const uint8_t* Scanner::find_mixed_classes(Pixels& mixed) {
  const int length = segment_.length;
  const Rows rows{class_rows_.data(), ensemble_.size(), input_.dtype, length};
  bool any_full = false;
  common_.zeroed(round_up(length, chunk));
  for (int c = 1; c < ensemble_.classes; ++c) {
    for (int k = 0; k < rows.count; ++k) class_rows_[k] = input_.data[k * ensemble_.classes + c];
    kernels_.extremes(rows, ~uint64_t{0}, class_low_.data(), class_high_.data());
    if (kernels_.split_range(class_low_.data(), class_high_.data(), rows.dtype, length, some_bits_,
                             full_bits_, mixed_.data(), full_.data())) {
      kernels_.merge_full(full_.data(), length, common_.data(), mixed_.data());
      any_full = true;
    }
    if (mixes_silence_) ensemble_.silence.flag(segment_, mixed_.data());
    gather_flagged(rows, mixed_.data(), 0, length, 1, mixed);
  }
  return any_full ? common_.data() : nullptr;
}

Scanner::Verdicts Scanner::verdicts() {
  find_contested();
  const bool has_labels = ensemble_.kind == Kind::labels || ensemble_.kind == Kind::classes;
  return {contested_.data(), any_foreground_ ? foreground_.data() : nullptr,
          has_labels ? low_.data() : nullptr, own_labels_.dtype};
}

bool Scanner::all_open(Product product) const {
  if (product == Product::probability) return ensemble_.is_soft();
  return product > Product::disagreement;
}

int Scanner::count_contested() {
  find_contested();
  return kernels_.count_flags(contested_.data(), segment_.length);
}

bool Scanner::open_are_mixed(Product product) const {
  return hard_ && ensemble_.kind != Kind::classes && !all_open(product);
}

void Scanner::find_open(Product product, int begin, int end, Pixels& open, double dense) {
  open.clear();
  if (all_open(product)) return gather_all(open_rows(), begin, end, open);
  find_contested();
  // A tally of classes has a tolerance, so it might not repeat what settle() says.
  if (ensemble_.kind == Kind::classes) dense = 1;
  gather_flagged(open_rows(), contested_.data(), begin, end, dense, open);
}

void Scanner::settle(const Output& output, int begin, int end) {
  if (all_open(output.product)) return;
  const Dtype dtype = output.array.dtype;
  const int length = end - begin;
  char* target = output.array.at({segment_.z, segment_.y, segment_.x + begin, length});
  const bool has_labels = ensemble_.kind == Kind::labels || ensemble_.kind == Kind::classes;
  if (output.product == Product::disagreement || output.product == Product::tied) {
    std::memset(target, 0, Index(length) * item_size(dtype));
  } else if (has_labels && output.product == Product::probability) {
    std::fill_n(reinterpret_cast<float*>(target), length, 1.0f);
  } else if (has_labels) {
    const int size = item_size(own_labels_.dtype);
    if (size == item_size(dtype)) {
      std::memcpy(target, &low_[Index(begin) * size], Index(length) * size);
    } else {
      std::copy_n(reinterpret_cast<const uint16_t*>(low_.data()) + begin, length, target);
    }
  } else {
    find_contested();
    if (output.on == 1 && item_size(dtype) == 1) {
      std::memcpy(target, &foreground_[begin], length);
    } else {
      convert_kernels().scale_counts(&foreground_[begin], length, output.on, dtype, target);
    }
  }
}

const uint8_t* Scanner::count_foreground(const Segment& segment) {
  expect_values(ensemble_, [&](bool) {
    return kernels_.count_heads(read(segment), on_bytes_.data(), common_.data());
  });
  return common_.data();
}

void Scanner::count_overlaps(const Segment& segment, uint64_t* sums) {
  bit_rows_.reserve((ensemble_.size() + 1) * divide_up(segment.length, chunk));
  expect_values(ensemble_, [&](bool) {
    return kernels_.count_overlaps(read(segment), on_bytes_.data(), bit_rows_.data(), sums);
  });
}

void Scanner::pack_bits(const Segment& segment, uint8_t* const* planes, uint8_t* all,
                        uint8_t* any) {
  expect_values(ensemble_, [&](bool) {
    return kernels_.pack_bits(read(segment), on_bytes_.data(), planes, all, any);
  });
}

Rows Scanner::read_probabilities(const Segment& segment) {
  expect_values(ensemble_, [&](bool copy) {
    return kernels_.extremes(read(segment, copy), limit_bits_, low_.data(), high_.data());
  });
  return input_;
}

BlockFormat Scanner::open_format() const {
  const Coding coding = ensemble_.is_soft()              ? Coding::probabilities
                        : ensemble_.kind == Kind::labels ? Coding::labels
                                                         : Coding::bits;
  return {coding, ensemble_.dtype, ensemble_.size(), ensemble_.classes, cutoff_bits_};
}

BlockFormat Scanner::mixed_format() const {
  BlockFormat format = open_format();
  format.classes = 1;
  if (hard_ && ensemble_.kind == Kind::classes) {
    format.coding = Coding::labels;
    format.dtype = own_labels_.dtype;
  }
  return format;
}

}  // namespace tv
