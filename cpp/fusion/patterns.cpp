#include "fusion/patterns.hpp"

#include <cstring>
#include <optional>

#include "base/arena.hpp"
#include "base/segments.hpp"
#include "fusion/scanner.hpp"

namespace tv {
namespace {

bool has_bits(const Ensemble& ensemble) {
  return ensemble.kind == Kind::binary || ensemble.kind == Kind::probabilities;
}

Dtype label_dtype(const Ensemble& ensemble) {
  if (has_bits(ensemble)) return Dtype::u8;
  return ensemble.kind == Kind::classes ? Dtype::u16 : ensemble.dtype;
}

// Patterns of few bits are their own places in a table, which spares hashing and sorting them.
// Returns its size, or 0 if they are too long or the image is too small for that.
Index direct_table_size(const Ensemble& ensemble) {
  if (!has_bits(ensemble) || ensemble.silence || ensemble.size() > 16) return 0;
  const Index size = Index{1} << ensemble.size(), pixels = pixel_count(ensemble.shape);
  return pixels >= 8 * size && pixels <= UINT32_MAX ? size : 0;
}

// Calls visit(value, begin, end) for each run of equal values.
template <class T, class Visit>
void each_run(const T* row, int length, Visit visit) {
  constexpr int stride = 32;
  for (int begin = 0, end = 0; begin < length; begin = end) {
    const T value = row[begin];
    for (; end + stride <= length; end += stride) {
      T differs = 0;
      for (int i = 0; i < stride; ++i) differs |= row[end + i] ^ value;
      if (differs) break;
    }
    while (end < length && row[end] == value) ++end;
    visit(value, begin, end);
  }
}

// The patterns of one segment.
class PatternReader {
 public:
  PatternReader(const Ensemble& ensemble, int max_length)
      : scanner(ensemble, {}, max_length),
        ensemble_(ensemble),
        format_(scanner.mixed_format()),
        words_(pattern_words(ensemble)),
        vote_words_(words_ - (ensemble.silence ? int(divide_up(ensemble.size(), 64)) : 0)),
        keys_(lanes * words_),
        decoded_(ensemble.size() * lanes),
        agreed_(round_up(max_length, chunk) * item_size(label_dtype(ensemble))) {}

  // The label of each pixel where the members agree, and some member's elsewhere.
  template <class T>
  const T* agreed(int length) {
    scanner.settle({Product::mask, {agreed_.data(), label_dtype(ensemble_)}}, 0, length);
    return reinterpret_cast<const T*>(agreed_.data());
  }

  // The pattern in which everyone says `label`.
  template <class T>
  const uint64_t* unanimous(T label) {
    std::fill_n(keys_.data(), words_, 0);
    char* key = reinterpret_cast<char*>(keys_.data());
    for (int k = 0; k < ensemble_.size() && label; ++k) {
      if (has_bits(ensemble_)) {
        key[k / 8] |= char(1 << k % 8);
      } else {
        std::memcpy(key + k * sizeof label, &label, sizeof label);
      }
    }
    return keys_.data();
  }

  // The pattern in which the speakers of a group say background.
  const uint64_t* background(Index group) {
    std::fill_n(keys_.data(), words_, 0);
    add_silence(ensemble_.silence.in(group), keys_.data());
    return keys_.data();
  }

  // Calls visit(position, pattern) for each pixel where the members differ.
  template <class T, class Visit>
  void each_contested(Visit visit) {
    scanner.find_mixed(mixed_);
    for (int block = 0; block < mixed_.blocks(); ++block) {
      transpose<T>(mixed_.values(block));
      const int32_t* positions = mixed_.positions(block);
      for (int p = 0, count = std::min(lanes, mixed_.size() - block * lanes); p < count; ++p) {
        if (ensemble_.silence) add_silence(mixed_.speakers(block)[p], &keys_[p * words_]);
        visit(positions[p], &keys_[p * words_]);
      }
    }
  }

  Scanner scanner;

 private:
  void add_silence(const uint8_t* speaks, uint64_t* key) {
    if (speaks != last_speaks_) {
      last_speaks_ = speaks;
      silent_.assign(words_ - vote_words_, 0);
      for (int k = 0; k < ensemble_.size(); ++k) silent_[k / 64] |= uint64_t(!speaks[k]) << k % 64;
    }
    for (int w = vote_words_; w < words_; ++w) key[w] = silent_[w - vote_words_];
  }

  template <class T>
  void transpose(const void* block) {
    const int n = ensemble_.size();
    const bool soft = ensemble_.kind == Kind::probabilities;
    if (soft) decode_kernels().labels(format_, block, decoded_.data());
    const int depth = ensemble_.kind == Kind::binary ? int(divide_up(n, 8)) : n;
    const int bits = soft ? 1 : 8 * sizeof(T), per_word = 64 / bits;
    for (int w = 0; w < vote_words_; ++w) {
      uint64_t word[lanes] = {};
      const auto insert = [&](const auto* values) {
        for (int k = w * per_word; k < std::min(depth, (w + 1) * per_word); ++k) {
          const int shift = (k - w * per_word) * bits;
          for (int p = 0; p < lanes; ++p) word[p] |= uint64_t(values[k * lanes + p]) << shift;
        }
      };
      soft ? insert(decoded_.data()) : insert(static_cast<const T*>(block));
      for (int p = 0; p < lanes; ++p) keys_[p * words_ + w] = word[p];
    }
  }

  const Ensemble& ensemble_;
  const BlockFormat format_;
  const int words_, vote_words_;
  const uint8_t* last_speaks_ = nullptr;
  std::vector<uint64_t> silent_;
  Pixels mixed_;
  Buffer<uint64_t> keys_;
  Buffer<int32_t> decoded_;
  Buffer<char> agreed_;
};

template <class T>
class Counter {
 public:
  // The contested pixels are counted in `direct`, unless that is null.
  Counter(const Ensemble& ensemble, int max_length, uint32_t* direct)
      : direct(direct),
        silence_(ensemble.silence),
        backgrounds_(silence_.groups.count),
        has_bits_(has_bits(ensemble)),
        reader_(ensemble, max_length),
        patterns_(pattern_words(ensemble)) {}

  void operator()(const Segment& segment) {
    reader_.scanner.load(segment);
    const T* agreed = reader_.agreed<T>(segment.length);
    if (has_bits_) {
      uint16_t ones = 0;  // segments are short enough
      for (int x = 0; x < segment.length; ++x) ones += agreed[x];
      count_label(1, ones), count_label(0, segment.length - ones);
    } else {
      each_run(agreed, segment.length,
               [&](T label, int begin, int end) { count_label(label, end - begin); });
    }
    // Where a member abstains, a pixel is contested unless it is background.
    if (silence_) {
      silence_.groups.each_run(segment, [&](int32_t group, int begin, int end) {
        if (group != 0) backgrounds_[group] += end - begin, count_label(0, begin - end);
      });
    }
    reader_.each_contested<T>([&](int x, const uint64_t* key) {
      const int32_t group = silence_ ? silence_.groups.at(segment, x) : 0;
      group != 0 ? void(--backgrounds_[group]) : count_label(agreed[x], -1);
      direct ? void(++direct[*key]) : patterns_.add(key, 1);
    });
  }

  PatternView finish() {
    for (int label = 0; label < 256; ++label) {
      if (small_labels_[label]) patterns_.add(reader_.unanimous(T(label)), small_labels_[label]);
    }
    for (size_t group = 1; group < backgrounds_.size(); ++group) {
      if (backgrounds_[group]) patterns_.add(reader_.background(group), backgrounds_[group]);
    }
    const PatternView large = large_labels_.view();
    for (Index at = 0; at < large.size; ++at) {
      patterns_.add(reader_.unanimous(T(large.keys[at])), large.counts[at]);
    }
    return patterns_.view();
  }

  uint32_t* const direct;

 private:
  void count_label(uint64_t label, int count) {
    label < 256 ? void(small_labels_[label] += count) : large_labels_.add(&label, count);
  }

  const Silence& silence_;
  std::vector<int64_t> backgrounds_;  // by group
  const bool has_bits_;
  PatternReader reader_;
  PatternCounter patterns_, large_labels_{1};
  int64_t small_labels_[256] = {};
};

// The sum of the direct tables, of which the first is overwritten, and of the other parts.
Histogram merge_directly(const std::vector<uint32_t*>& tables, Index size,
                         const std::vector<PatternView>& parts) {
  uint32_t* __restrict total = tables[0];
  for (size_t table = 1; table < tables.size(); ++table) {
    const uint32_t* __restrict counts = tables[table];
    for (Index key = 0; key < size; ++key) total[key] += counts[key];
  }
  for (const PatternView& part : parts) {
    for (Index at = 0; at < part.size; ++at) total[part.keys[at]] += uint32_t(part.counts[at]);
  }
  const Index found = size - std::count(total, total + size, 0u);
  Histogram sum{1, std::vector<uint64_t>(found), std::vector<int64_t>(found)};
  for (Index key = 0, at = 0; at < found; at += total[key++] != 0) {
    sum.keys[at] = key, sum.counts[at] = total[key];
  }
  return sum;
}

// What to paint each pattern with.
class Palette {
 public:
  Palette(PatternView patterns, Index direct_size, const void* values, int layers)
      : patterns(patterns),
        values(values),
        layers(layers),
        direct_(direct_size, PatternIndex::absent) {
    if (direct_size == 0) index_.emplace(patterns);
    for (Index number = 0; !index_ && number < patterns.size; ++number) {
      if (patterns.keys[number] < direct_.size()) direct_[patterns.keys[number]] = uint32_t(number);
    }
  }

  Index number_of(const uint64_t* key) const {
    return index_ ? (*index_)[index_->find(key, patterns.keys)] : direct_[*key];
  }

  const PatternView patterns;
  const void* const values;
  const int layers;

 private:
  std::vector<uint32_t> direct_;
  std::optional<PatternIndex> index_;
};

template <class T, class Value>
class Painter {
 public:
  Painter(const Ensemble& ensemble, const Palette& palette, const Output& output, int max_length)
      : silence_(ensemble.silence),
        reader_(ensemble, max_length),
        palette_(palette),
        output_(output) {
    std::fill_n(small_labels_, 256, unknown);
  }

  void operator()(const Segment& segment) {
    reader_.scanner.load(segment);
    if (output_.product == Product::mask) {
      reader_.scanner.settle(output_, 0, segment.length);
    } else {
      // A label that is never unanimous has no pattern, and its pixels are all painted below.
      each_run(reader_.agreed<T>(segment.length), segment.length, [&](T label, int begin, int end) {
        const Index number = unanimous_number(label);
        if (number != PatternIndex::absent) paint(segment, number, begin, end);
      });
      if (silence_) paint_silent_background(segment);
    }
    reader_.each_contested<T>([&](int x, const uint64_t* key) {
      const Index number = number_of(key);
      if (number == PatternIndex::absent) throw std::runtime_error("a member changed in the vote");
      paint(segment, number, x, x + 1);
    });
  }

 private:
  static constexpr Index unknown = -1;

  Index number_of(const uint64_t* key) const { return palette_.number_of(key); }

  void paint_silent_background(const Segment& segment) {
    silence_.groups.each_run(segment, [&](int32_t group, int begin, int end) {
      const Index number = group == 0 ? PatternIndex::absent : number_of(reader_.background(group));
      if (number != PatternIndex::absent) paint(segment, number, begin, end);
    });
  }

  Index unanimous_number(T label) {
    if (uint64_t{label} >= 256) return number_of(reader_.unanimous(label));
    if (small_labels_[label] == unknown) small_labels_[label] = number_of(reader_.unanimous(label));
    return small_labels_[label];
  }

  void paint(const Segment& segment, Index number, int begin, int end) const {
    const Value* value = static_cast<const Value*>(palette_.values) + number;
    for (int layer = 0; layer < palette_.layers; ++layer, value += palette_.patterns.size) {
      Value* row = reinterpret_cast<Value*>(output_.array.at(segment, layer));
      end == begin + 1 ? void(row[begin] = *value) : std::fill(row + begin, row + end, *value);
    }
  }

  const Silence& silence_;
  PatternReader reader_;
  const Palette& palette_;
  const Output& output_;
  Index small_labels_[256];
};

}  // namespace

int pattern_words(const Ensemble& ensemble) {
  const int bits = has_bits(ensemble) ? 1 : 8 * item_size(label_dtype(ensemble));
  const Index silent = ensemble.silence ? divide_up(ensemble.size(), 64) : 0;
  return int(divide_up(ensemble.size() * bits, 64) + silent);
}

Histogram count_patterns(const Ensemble& ensemble, int threads) {
  const Segments segments(ensemble.shape, ensemble.arrays(),
                          std::min(cached_length(ensemble), int(UINT16_MAX)));
  const Index size = direct_table_size(ensemble);
  threads = threads_worth_starting(ensemble.bytes(), threads);
  Arena arena(size * threads * Index(sizeof(uint32_t)) >= huge_page / 4 ? threads : 1);
  return with_bits(label_dtype(ensemble), [&](auto type) {
    const auto counters = segments.visit(threads, [&] {
      uint32_t* direct = fill_with_zeros(arena.take<uint32_t>(size), size);
      return std::make_unique<Counter<decltype(type)>>(ensemble, segments.max_length(), direct);
    });
    std::vector<uint32_t*> tables;
    std::vector<PatternView> parts{{nullptr, nullptr, 0, pattern_words(ensemble)}};
    for (const auto& counter : counters) {
      parts.push_back(counter->finish());
      tables.push_back(counter->direct);
    }
    return size > 0 ? merge_directly(tables, size, parts) : merge_histograms(parts);
  });
}

void paint_patterns(const Ensemble& ensemble, PatternView patterns, const void* values, int layers,
                    const Output& output, int threads) {
  std::vector<Array> arrays = ensemble.arrays();
  arrays.push_back(output.array);
  const Segments segments(ensemble.shape, arrays, cached_length(ensemble));
  const Palette palette(patterns, direct_table_size(ensemble), values, layers);
  with_bits(label_dtype(ensemble), [&](auto label) {
    with_bits(output.array.dtype, [&](auto value) {
      segments.visit(threads_worth_starting(ensemble.bytes(), threads), [&] {
        return std::make_unique<Painter<decltype(label), decltype(value)>>(
            ensemble, palette, output, segments.max_length());
      });
    });
  });
}

}  // namespace tv
