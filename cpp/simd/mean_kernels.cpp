#include "simd/mean_kernels.hpp"

#include "simd/fetch_ahead.hpp"
#include "simd/halves.hpp"

namespace tv {
namespace {

using D = Doubles;

// The hardware follows only a few streams, so many members are added a group at a time.
constexpr int most_in_group = 6;
constexpr int line_bytes = 64;

enum class Half : uint16_t {};

template <class T>
using BitsOf =
    std::conditional_t<sizeof(T) == 1, uint8_t,
                       std::conditional_t<sizeof(T) == 2, uint16_t,
                                          std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;

template <class T>
constexpr T certain = T(1);
template <>
constexpr Half certain<Half> = Half(0x3c00);

// Adds up the rows of T in the members' order, one cache line of each at a time.
//
// The last line of a row overlaps the one before it. Scratch rows hold it at a `place` of its own,
// so that nothing is added twice.
template <class T, class Sum, bool weighted, bool bounded>
class Averager {
  using S = Simd<Sum>;
  using V = typename S::V;
  using Bits = Simd<BitsOf<T>>;
  static constexpr int step = line_bytes / sizeof(T), parts = step / S::width;
  static constexpr bool is_exact = std::is_integral_v<Sum>;

  // Halves are whole multiples of 2 ** -24, which integers add up in fewer steps than doubles do.
  static constexpr int unit = is_exact && std::is_same_v<T, Half> ? 1 << 24 : 1;

  struct Line {
    V sum[parts], low[parts], high[parts];
  };

  struct Group {
    const T* rows[most_in_group];
    const double* shares;
    int count;
  };

 public:
  Averager(const MeanTask& task, Rows rows)
      : task_(task),
        rows_(rows),
        layers_(task.is_interleaved ? 1 : task.classes),
        groups_(int(divide_up(task.members, most_in_group))),
        sums_(scratch(0)),
        lows_(scratch(1)),
        highs_(scratch(2)),
        interleaved_(scratch(3)) {}

  bool run(char* target) {
    if (task_.to == Dtype::f32) {
      write_means<float>(target);
    } else if (task_.to == Dtype::f64) {
      write_means<double>(target);
    } else if (task_.classes == 1) {
      write_flags(reinterpret_cast<uint8_t*>(target));
    } else if constexpr (!bounded) {
      task_.to == Dtype::u8 ? write_leaders(reinterpret_cast<uint8_t*>(target))
                            : write_leaders(reinterpret_cast<uint16_t*>(target));
    }
    if constexpr (std::is_integral_v<T>) return true;
    const auto one = Bits::all(same_bits<BitsOf<T>>(certain<T>));
    return !Bits::any(greatest(highest_bits_, one) ^ one);
  }

 private:
  Sum* scratch(int row) const {
    return reinterpret_cast<Sum*>(task_.scratch + row * round_up(rows_.length, chunk));
  }

  Group group(int number, int c) const {
    const int first = number * task_.members / groups_;
    Group found{{}, task_.shares + first, (number + 1) * task_.members / groups_ - first};
    for (int k = 0; k < most_in_group; ++k) {
      const Index member = first + least(k, found.count - 1);
      found.rows[k] = static_cast<const T*>(rows_.data[member * layers_ + c]);
    }
    return found;
  }

  // Calls finish(place, x, line) with the sums of class c. Classes are taken from the last down.
  template <class Finish>
  TV_INLINE void add_class(int c, Finish finish) {
    for (int number = 0; number < groups_; ++number) {
      const bool is_last = number + 1 == groups_;
      // After the last rows come, as a rule, the pixels that follow the first.
      const Group next = is_last ? group(0, (c ? c : layers_) - 1) : group(number + 1, c);
      const Index ahead = is_last && c == 0 ? rows_.length : 0;
      add_group(group(number, c), number == 0, is_last, next, ahead, finish);
    }
  }

  template <class Finish>
  TV_INLINE void add_group(const Group& own, bool is_first, bool is_last, const Group& next,
                           Index ahead, Finish finish) {
    const int length = rows_.length;
    Sum *const sums = sums_, *const lows = lows_, *const highs = highs_;
    auto highest = highest_bits_;
    for (int place = 0; place < length; place += step) {
      const Index x = least(place, length - step);
      Line line;
      for (int i = 0, at = place; i < parts; ++i, at += S::width) {
        line.sum[i] = is_first ? V{} : S::load(sums + at);
        if constexpr (bounded) {
          line.low[i] = is_first ? S::all(Sum(task_.one)) : S::load(lows + at);
          line.high[i] = is_first ? V{} : S::load(highs + at);
        }
      }
      for (int k = 0; k < own.count; ++k) {
        fetch_ahead(next.rows[k], x + ahead);
        add_line(own.rows[k] + x, own.shares[k], line, highest);
      }
      if (is_last) {
        finish(place, x, line);
        continue;
      }
      for (int i = 0, at = place; i < parts; ++i, at += S::width) {
        S::store(sums + at, line.sum[i]);
        if constexpr (bounded) S::store(lows + at, line.low[i]), S::store(highs + at, line.high[i]);
      }
    }
    highest_bits_ = highest;
  }

  static TV_INLINE void add_line(const T* values, double share, Line& line,
                                 [[maybe_unused]] typename Bits::V& highest) {
    if constexpr (std::is_same_v<T, Half>) {
      // A value that is out of range is refused later, and must not overflow a sum till then.
      uint16_t safe[step];
      for (int p = 0; p < step; p += Bits::width) {
        const auto bits = Bits::load(reinterpret_cast<const uint16_t*>(values) + p);
        Bits::store(safe + p, least(bits, Bits::all(uint16_t(certain<T>))));
      }
      float wide[step];
      for (int p = 0; p < step; p += Floats::width) {
        const Floats::V value = widened(safe + p);
        Floats::store(wide + p, value * float(unit));
      }
      add_values(wide, share, line);
    } else {
      add_values(values, share, line);
    }
    if constexpr (!std::is_integral_v<T>) {
      for (int p = 0; p < step; p += Bits::width) {
        typename Bits::V bits;
        memcpy(&bits, values + p, sizeof bits);
        highest = greatest(highest, bits);
      }
    }
  }

  template <class Value>
  static TV_INLINE void add_values(const Value* values, [[maybe_unused]] double share, Line& line) {
    for (int i = 0; i < parts; ++i) {
      const V value = S::load(values + i * S::width);
      if constexpr (weighted) {
        line.sum[i] += share * value;
      } else {
        line.sum[i] += value;
      }
      if constexpr (bounded) {
        line.low[i] = least(line.low[i], value), line.high[i] = greatest(line.high[i], value);
      }
    }
  }

  template <class Target>
  void write_means(char* target) {
    write_layers<Target>(task_.is_interleaved ? reinterpret_cast<char*>(interleaved_) : target);
    if (!task_.is_interleaved) return;
    const Index classes = task_.classes, pixels = rows_.length / classes;
    for (Index c = 0; c < classes; ++c) {
      const Target* means = reinterpret_cast<const Target*>(interleaved_) + c;
      Target* layer = reinterpret_cast<Target*>(target + c * task_.layer_stride);
      for (Index x = 0; x < pixels; ++x) layer[x] = means[x * classes];
    }
  }

  template <class Target>
  void write_layers(char* target) {
    const double total = task_.total, one = task_.one;
    for (int c = layers_ - 1; c >= 0; --c) {
      Target* const means = reinterpret_cast<Target*>(target + c * task_.layer_stride);
      add_class(c, [=](int, Index x, const Line& line) TV_INLINE_LAMBDA {
        Sum sums[step];
        for (int i = 0; i < parts; ++i) S::store(sums + i * S::width, line.sum[i]);
        for (int p = 0; p < step; p += D::width) {
          D::V mean = D::load(sums + p) / total;
          // Rounding must not carry the mean past the values that it is made of.
          if constexpr (bounded) {
            mean = least(greatest(line.low[p / D::width], mean), line.high[p / D::width]);
          }
          if constexpr (std::is_integral_v<T>) mean /= one;
          if constexpr (unit > 1) mean /= unit;
          D::store(means + x + p, mean);
        }
      });
    }
  }

  void write_flags(uint8_t* flags) {
    const Sum nearest = Sum(task_.passing_sum * unit);
    const V passing = S::all(nearest + (nearest < task_.passing_sum * unit));
    [[maybe_unused]] const double least_foreground = task_.least_foreground;
    add_class(0, [=](int, Index x, const Line& line) TV_INLINE_LAMBDA {
      Sum labels[step];
      for (int i = 0; i < parts; ++i) {
        V label = line.sum[i] >= passing ? S::all(1) : V{};
        if constexpr (bounded) label = line.high[i] >= least_foreground ? label : V{};
        S::store(labels + i * S::width, label);
      }
      narrow(labels, step, flags + x);
    });
  }

  // Classes enter from the last down, so a tie stays with the higher one.
  struct Race {
    V best, leader;

    TV_INLINE void enter(V label, V sum, V margin) {
      const auto wins = sum > V(best + margin);
      best = wins ? sum : best, leader = wins ? label : leader;
    }
  };

  template <class Label>
  void write_leaders(Label* labels) {
    const V margin = S::all(is_exact ? 0 : Sum(tally_tolerance * (task_.total * task_.one)));
    if (task_.is_interleaved) {
      race_interleaved(margin);
      return narrow(highs_, rows_.length / task_.classes, labels);
    }
    race_layers(margin);
    const int last = int(round_up(rows_.length, step)) - step;
    narrow(highs_, last, labels), narrow(highs_ + last, step, labels + rows_.length - step);
  }

  // Leaves each pixel's class at its place in `highs_`.
  void race_layers(V margin) {
    Sum *const bests = lows_, *const leaders = highs_;
    for (int c = task_.classes - 1; c >= 0; --c) {
      const bool is_first = c == task_.classes - 1;
      const V label = S::all(Sum(c));
      add_class(c, [=](int place, Index, const Line& line) TV_INLINE_LAMBDA {
        for (int i = 0, at = place; i < parts; ++i, at += S::width) {
          Race race{line.sum[i], label};
          if (!is_first) {
            race = {S::load(bests + at), S::load(leaders + at)};
            race.enter(label, line.sum[i], margin);
          }
          S::store(bests + at, race.best), S::store(leaders + at, race.leader);
        }
      });
    }
  }

  // Leaves each pixel's class in `highs_`.
  void race_interleaved(V margin) {
    Sum* const sums = interleaved_;
    add_class(0, [=](int, Index x, const Line& line) TV_INLINE_LAMBDA {
      for (int i = 0; i < parts; ++i) S::store(sums + x + i * S::width, line.sum[i]);
    });
    const Index classes = task_.classes, pixels = rows_.length / classes;
    for (Index start = 0; start < pixels; start += S::width) {
      const Index x = least(start, pixels - S::width);
      const auto of_class = [=](Index c) TV_INLINE_LAMBDA {
        return strided(sums + x * classes + c, classes, std::make_index_sequence<S::width>{});
      };
      Race race{of_class(classes - 1), S::all(Sum(classes - 1))};
      for (Index c = classes - 2; c >= 0; --c) race.enter(S::all(Sum(c)), of_class(c), margin);
      S::store(highs_ + x, race.leader);
    }
  }

  template <size_t... lane>
  static TV_INLINE V strided(const Sum* first, Index stride, std::index_sequence<lane...>) {
    return V{first[Index(lane) * stride]...};
  }

  template <class Label>
  static TV_INLINE void narrow(const Sum* __restrict row, int count, Label* __restrict labels) {
    TV_EACH(x, count) labels[x] = Label(int32_t(row[x]));
  }

  const MeanTask& task_;
  const Rows rows_;
  const int layers_, groups_;
  Sum *const sums_, *const lows_, *const highs_, *const interleaved_;
  typename Bits::V highest_bits_{};
};

bool mean_of_rows(const MeanTask& task, Rows rows, char* target) {
  const auto average = [&](auto type) {
    using T = decltype(type);
    if (task.is_bounded) return Averager<T, double, true, true>(task, rows).run(target);
    if constexpr (sizeof(T) <= 2) {
      using Sum = std::conditional_t<sizeof(T) == 1, uint16_t, int32_t>;
      const int most_members = sizeof(T) == 1 ? 257 : std::is_same_v<T, Half> ? 127 : 32768;
      if (task.has_unit_shares && task.members <= most_members) {
        return Averager<T, Sum, false, false>(task, rows).run(target);
      }
    } else if (task.has_unit_shares) {
      return Averager<T, double, false, false>(task, rows).run(target);
    }
    return Averager<T, double, true, false>(task, rows).run(target);
  };
  return rows.dtype == Dtype::f16 ? average(Half{}) : with_probability(rows.dtype, average);
}

}  // namespace

const MeanKernels TV_ISA::mean_kernels = {mean_of_rows};

}  // namespace tv
