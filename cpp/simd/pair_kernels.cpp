#include "simd/pair_kernels.hpp"

#include "simd/vectors.hpp"

namespace tv {
namespace {

template <class F>
TV_INLINE void with_word(const PairLayout& layout, F f) {
  layout.wide ? f(uint64_t{}) : f(uint32_t{});
}

// With values of 0 and 1, a single AND fills all fields of a word.
template <bool add, class Word>
void binary_terms(PairLayout layout, const int32_t* __restrict values, Word* __restrict words) {
  using S = Simd<Word>;
  for (int first = 0; first < layout.members; first += layout.fields) {
    const Index end = least(first + layout.fields, layout.members) * lanes;
    TV_EACH_VECTOR(p, S) {
      typename S::V group{};
      for (Index j = end - lanes; j >= first * lanes; j -= lanes) {
        group = (group << (layout.bits - 1) << 1) | S::load(values + j + p);
      }
      for (Index i = p; i < end; i += lanes) {
        const auto word = group & (0 - S::load(values + i));
        S::store(words + i, add ? word + S::load(words + i) : word);
      }
    }
    words += end;
  }
}

// pair(a, b, area of b, shift) gives a term in the field at `shift`, where that area is too.
template <bool add, class Word, class Pair, class Area>
TV_INLINE void any_terms(PairLayout layout, const int32_t* __restrict values,
                         Word* __restrict words, Area area, Pair pair) {
  using S = Simd<Word>;
  for (int first = 0; first < layout.members; first += layout.fields) {
    const int end = least(first + layout.fields, layout.members);
    for (int j = first, shift = 0; j < end; ++j, shift += layout.bits) {
      TV_EACH_VECTOR(p, S) {
        const Index diagonal = j * lanes + p;
        const auto own = S::load(values + diagonal);
        const auto own_area = area(own) << shift;
        with_flag(add || j > first, [&](auto onto) {
          for (Index i = p; i < diagonal; i += lanes) {
            const auto term = pair(S::load(values + i), own, own_area, shift);
            S::store(words + i, onto ? term + S::load(words + i) : term);
          }
        });
        S::store(words + diagonal, add ? own_area + S::load(words + diagonal) : own_area);
      }
    }
    words += end * lanes;
  }
}

template <bool add, class Word>
void terms_of(const PairLayout& layout, const int32_t* values, Word* words) {
  using S = Simd<Word>;
  using V = typename S::V;
  const auto mass = [](V a) { return a; };
  const auto present = [](V a) { return a != 0 ? S::all(1) : V{}; };
  const auto gap = [](V a, V b) { return greatest(a, b) - least(a, b); };
  const auto run = [&](auto area, auto pair) { any_terms<add>(layout, values, words, area, pair); };
  switch (layout.term) {
    case Term::both:
      return binary_terms<add>(layout, values, words);
    case Term::lesser:
      return run(mass, [](V a, V b, V, int shift) { return least(a, b) << shift; });
    case Term::gap:
      return run(mass, [=](V a, V b, V, int shift) { return gap(a, b) << shift; });
    case Term::squared_gap:
      return run(mass, [](V a, V b, V, int shift) { return (a - b) * (a - b) << shift; });
    case Term::same_label:
      return run(present, [](V a, V b, V b_area, int) { return a == b ? b_area : V{}; });
    case Term::other_label:
      return run(present,
                 [](V a, V b, V, int shift) { return a != b ? S::all(Word(1) << shift) : V{}; });
  }
}

void terms(const PairLayout& layout, const int32_t* values, bool add, void* words) {
  with_word(layout, [&](auto word) {
    with_flag(add, [&](auto onto) {
      terms_of<decltype(onto)::value>(layout, values, static_cast<decltype(word)*>(words));
    });
  });
}

template <class Word>
void add_lost_terms(PairLayout layout, const int32_t* __restrict values,
                    const int32_t* __restrict speaks, Word* __restrict words) {
  using S = Simd<Word>;
  using V = typename S::V;
  const bool is_hard = layout.unit == 1, is_squared = layout.term == Term::squared_gap;
  const Word most = Word(is_squared ? layout.unit * layout.unit : layout.unit);
  const Index part = Index(layout.words_per_part) * lanes;
  for (int j = 0; j < layout.members; ++j) {
    const int shift = j % layout.fields * layout.bits;
    Word* const group = words + first_word(j / layout.fields, layout.fields) * lanes;
    TV_EACH_VECTOR(p, S) {
      const Index diagonal = j * lanes + p;
      const V own = S::load(values + diagonal), own_speaks = S::load(speaks + diagonal);
      for (Index i = p; i < diagonal; i += lanes) {
        // Where a pair is lost, at least one of its values is 0.
        const V is_lost = (S::load(speaks + i) & own_speaks) - 1;
        V term = (S::load(values + i) | own) & is_lost;
        if (is_hard) term = least(term, S::all(1));
        if (is_squared) term *= term;
        S::store(group + i, S::load(group + i) + (term << shift));
        if (layout.parts < 3) continue;
        S::store(group + part + i, S::load(group + part + i) + (is_lost & Word(most << shift)));
      }
    }
  }
}

void lost_terms(const PairLayout& layout, const int32_t* values, const int32_t* speaks, bool add,
                void* words) {
  with_word(layout, [&](auto word) {
    const Index part = Index(layout.words_per_part) * lanes;
    auto* lost = static_cast<decltype(word)*>(words) + part;
    if (!add) memset(lost, 0, (layout.parts - 1) * part * sizeof word);
    if (speaks) add_lost_terms(layout, values, speaks, lost);
  });
}

// Calls put(column, row, vector) with the vector of each column that starts at each row.
template <class Word, class Put>
TV_INLINE void transposed(const Word* source, Index rows, Index columns, Put put) {
  using S = Simd<Word>;
  for (Index row = 0; row < rows; row += S::width) {
    for (Index column = 0; column < columns; column += S::width) {
      typename S::V square[S::width];
#pragma GCC unroll 16
      for (int i = 0; i < S::width; ++i) square[i] = S::load(source + (row + i) * columns + column);
      S::transpose(square);
#pragma GCC unroll 16
      for (int i = 0; i < S::width; ++i) put(column + i, row, square[i]);
    }
  }
}

template <bool subtract, class T, class V>
TV_INLINE void accumulate(T* sums, V terms) {
  using S = Simd<T>;
  S::store(sums, subtract ? S::load(sums) - terms : S::load(sums) + terms);
}

// Calls f(word, add), where add(x, at, terms) changes a vector of cell x and of its run.
template <class F>
TV_INLINE void with_adder(const PairLayout& layout, bool subtract, void* cells, void* runs, F f) {
  const Index size = layout.words;
  with_word(layout, [=](auto word) {
    using Word = decltype(word);
    with_flag(subtract, [=](auto minus) {
      with_flag(runs, [=](auto has_runs) {
        f(word, [=](Index x, Index at, auto terms) TV_INLINE_LAMBDA {
          constexpr bool negative = decltype(minus)::value;
          accumulate<negative>(static_cast<Word*>(cells) + x * size + at, terms);
          if (has_runs)
            accumulate<negative>(static_cast<Word*>(runs) + size_t(x) / column_run * size + at,
                                 terms);
        });
      });
    });
  });
}

void scatter(const PairLayout& layout, const void* words, const int32_t* where, bool subtract,
             void* cells, void* runs) {
  with_adder(layout, subtract, cells, runs, [=, size = layout.words](auto word, auto add) {
    transposed(static_cast<const decltype(word)*>(words), size, lanes,
               [=](Index p, Index at, auto terms) TV_INLINE_LAMBDA { add(where[p], at, terms); });
  });
}

void add_cells(const PairLayout& layout, const void* source, const int32_t* where, int count,
               bool subtract, void* cells, void* runs) {
  with_adder(layout, subtract, cells, runs, [=, size = Index(layout.words)](auto word, auto add) {
    using Word = decltype(word);
    for (int i = 0; i < count; ++i) {
      const Index x = where[i];
      const Word* cell = static_cast<const Word*>(source) + x * size;
      for (Index at = 0; at < size; at += Simd<Word>::width)
        add(x, at, Simd<Word>::load(cell + at));
    }
  });
}

void add_all_cells(const PairLayout& layout, const void* source, Index count, bool subtract,
                   void* cells) {
  with_adder(layout, subtract, cells, nullptr,
             [=, size = count * layout.words](auto word, auto add) {
               using S = Simd<decltype(word)>;
               for (Index at = 0; at < size; at += S::width) {
                 add(0, at, S::load(static_cast<const decltype(word)*>(source) + at));
               }
             });
}

void add_bits(const uint64_t* source, int length, bool subtract, int32_t* target) {
  int32_t masks[Ints::width];
  for (int i = 0; i < Ints::width; ++i) masks[i] = 1 << i;
  const Ints::V own = Ints::load(masks), step = Ints::all(subtract ? -1 : 1);
  for (Index x = 0; x < length; x += chunk) {
    const uint64_t bits = *source++;
    if (bits == 0) continue;
#pragma GCC unroll 4
    for (int p = 0; p < chunk; p += Ints::width) {
      const Ints::V sums = Ints::load(target + x + p);
      Ints::store(target + x + p, (Ints::all(int32_t(bits >> p)) & own) != 0 ? sums + step : sums);
    }
  }
}

void add_counts(const int32_t* source, int length, bool subtract, int32_t* target) {
  with_flag(subtract, [=](auto minus) {
    for (Index x = 0; x < length; x += Ints::width) {
      accumulate<decltype(minus)::value>(target + x, Ints::load(source + x));
    }
  });
}

// Each lane's window, after that of the lane before.
struct Moves {
  int32_t begin[lanes + 1], end[lanes + 1];
  bool steady;  // all are one step
};

// Slides `count` vectors of the window's cell, from the word `first` on, held in registers.
template <int count, bool with_common, class Word>
void slide_part(const Moves& moves, Columns columns, Index size, Index first, Window& window,
                Word* cells, int64_t* common) {
  using S = Simd<Word>;
  const Word* singles = static_cast<const Word*>(columns.cells) + first;
  Word* cell = static_cast<Word*>(window.cell) + first;
  typename S::V sum[count];
  int64_t shared = window.common;
  const auto each = [](auto step) TV_INLINE_LAMBDA {
#pragma GCC unroll 16
    for (int v = 0; v < count; ++v) step(v, v * S::width);
  };
  const auto take = [&](const Word* words, Index x, int span, bool leaves) TV_INLINE_LAMBDA {
    each([&](int v, int at) {
      sum[v] = leaves ? sum[v] - S::load(words + at) : sum[v] + S::load(words + at);
    });
    for (int i = 0; with_common && i < span; ++i) {
      shared += leaves ? -columns.common[x + i] : columns.common[x + i];
    }
  };
  const auto take_one = [&](Index x, bool leaves)
                            TV_INLINE_LAMBDA { take(singles + x * size, x, 1, leaves); };
  const auto take_all = [&](Index x, Index end, bool leaves) TV_INLINE_LAMBDA {
    if (columns.runs && end - x >= column_run) {
      for (; x % column_run; ++x) take_one(x, leaves);
      for (; x + column_run <= end; x += column_run) {
        take(static_cast<const Word*>(columns.runs) + x / column_run * size + first, x, column_run,
             leaves);
      }
    }
    for (; x < end; ++x) take_one(x, leaves);
  };
  const auto record = [&](int p) TV_INLINE_LAMBDA {
    each([&](int v, int at) { S::store(cells + p * size + first + at, sum[v]); });
    if (with_common) common[p] = shared;
  };
  each([&](int v, int at) { sum[v] = S::load(cell + at); });
  for (int p = 0; moves.steady && p < lanes; ++p) {
    take_one(moves.begin[0] + p, true), take_one(moves.end[0] + p, false), record(p);
  }
  for (int p = 0; !moves.steady && p < lanes; ++p) {
    Index begin = moves.begin[p], end = moves.end[p];
    const Index to_begin = moves.begin[p + 1], to_end = moves.end[p + 1];
    const Index both = least(to_begin - begin, to_end - end);
    if (to_begin - begin >= end - to_begin) {  // it is less work to start again
      each([&](int v, int) { sum[v] = typename S::V{}; });
      shared = 0;
      begin = end = to_begin;
    } else if (!columns.runs || both < column_run) {
      // The two ends move alike but at the border, and one loop is one branch less to mispredict.
      for (Index step = 0; step < both; ++step) take_one(begin++, true), take_one(end++, false);
    }
    take_all(begin, to_begin, true), take_all(end, to_end, false), record(p);
  }
  each([&](int v, int at) { S::store(cell + at, sum[v]); });
  if (with_common) window.common = shared;
}

template <int most, class F>
TV_INLINE void with_count(int count, F f) {
  if constexpr (most > 1) {
    if (count < most) return with_count<most - 1>(count, f);
  }
  f(std::integral_constant<int, most>{});
}

void slide(const PairLayout& layout, const Columns& columns, int radius, const int32_t* centres,
           Window& window, void* scratch, void* words, double* common_mass) {
  const int width = columns.width;
  int64_t common[lanes];
  Moves moves;
  moves.begin[0] = window.begin, moves.end[0] = window.end;
  TV_EACH_VECTOR(p, Ints) {
    const Ints::V centre = Ints::load(centres + p);
    Ints::store(moves.begin + 1 + p, greatest(centre - radius, Ints::all(0)));
    Ints::store(moves.end + 1 + p, least(centre + (radius + 1), Ints::all(width)));
  }
  const int last = centres[lanes - 1];
  moves.steady = window.begin + lanes == last - radius && window.end + lanes == last + radius + 1 &&
                 last + radius < width && last > centres[lanes - 2] &&
                 last - centres[0] == lanes - 1;
  window.begin = moves.begin[lanes], window.end = moves.end[lanes];
  with_word(layout, [&](auto word) {
    using Word = decltype(word);
    using S = Simd<Word>;
    constexpr int registers = 12;
    const Index size = layout.words;
    Word *const cells = static_cast<Word*>(scratch), *const result = static_cast<Word*>(words);
    for (Index at = 0; at < size; at += registers * S::width) {
      with_count<registers>(int((size - at) / S::width), [&](auto count) {
        with_flag(at == 0, [&](auto first) {
          slide_part<decltype(count)::value, decltype(first)::value>(moves, columns, size, at,
                                                                     window, cells, common);
        });
      });
    }
    transposed(cells, lanes, size,
               [=](Index w, Index p, auto sums) { S::store(result + w * lanes + p, sums); });
  });
  TV_EACH(p, lanes) common_mass[p] = double(common[p]) * layout.unit;
}

template <Measure measure, bool weighted, bool has_parts, class Word, class Real>
void scores_of(PairLayout layout, const ScoreInput& input, Real* __restrict scores,
               Real* __restrict areas) {
  using R = Simd<Real, Word>;
  using V = typename R::V;
  // Narrow fields leave the top bit free, and a signed conversion is the quicker one.
  using Field = std::conditional_t<sizeof(Word) == 4, int32_t, uint64_t>;
  using W = Simd<Field, Real>;
  const Field mask = Field(Word(-1) >> (8 * sizeof(Word) - layout.bits));
  TV_EACH_VECTOR(p, R) {
    const Field* words = static_cast<const Field*>(input.words);
    Real shared[R::width], most[R::width];
    TV_EACH(i, R::width)
    shared[i] = Real(input.common[p + i]), most[i] = Real(input.mismatch[p + i]);
    const V common = R::load(shared),
            mismatch = measure == Measure::match ? 1 / R::load(most) : V{};
    // Two empty windows give tiny / tiny. Next to any count it vanishes.
    const Real tiny = Real(1e-20);
    const V base = greatest(common, R::all(tiny));
    for (int j = 0, field = 0; j < layout.members; ++j, ++field) {
      if (field == layout.fields) words += j * lanes, field = 0;
      const auto sum_at = [=, shift = field * layout.bits](Index at) {
        return R::from(W::load(words + at) >> shift & mask);
      };
      const Index diagonal = j * lanes + p;
      const Real own_weight = Real(input.weights[j]);
      const V area = sum_at(diagonal) + base;
      const double* weight = input.weights;
      V score{};
      for (Index i = p; i < diagonal; i += lanes, ++weight) {
        const V both = sum_at(i) + base;
        V total = R::load(areas + i) + area, missed = sum_at(i) * mismatch;
        if constexpr (has_parts) {
          const Index part = Index(layout.words_per_part) * lanes;
          const V lost = sum_at(part + i);
          total = greatest<V>(total - lost, both + both);
          if (measure == Measure::match) {
            const V possible = greatest<V>(R::load(most) - sum_at(2 * part + i), R::all(1));
            missed = (sum_at(i) - lost) * (1 / possible);
          }
        }
        V similarity = measure == Measure::match  ? 1 - missed
                       : measure == Measure::dice ? (both + both) / total
                                                  : both / (total - both);
        if constexpr (has_parts) {
          similarity *= R::load(input.speaks + i) * R::load(input.speaks + diagonal);
        }
        score += weighted ? Real(*weight) * similarity : similarity;
        R::store(scores + i,
                 R::load(scores + i) + (weighted ? own_weight * similarity : similarity));
      }
      R::store(scores + diagonal, score + own_weight);
      R::store(areas + diagonal, area);
    }
  }
}

template <class Real>
void scores(const PairLayout& layout, const ScoreInput& input, Real* result, Real* areas) {
  with_word(layout, [&](auto word) {
    using Word = decltype(word);
    const auto score = [&](auto is_weighted, auto has_parts) {
      constexpr bool weighted = decltype(is_weighted)::value, parts = decltype(has_parts)::value;
      const auto run = input.measure == Measure::jaccard
                           ? scores_of<Measure::jaccard, weighted, parts, Word, Real>
                       : input.measure == Measure::dice
                           ? scores_of<Measure::dice, weighted, parts, Word, Real>
                           : scores_of<Measure::match, weighted, parts, Word, Real>;
      run(layout, input, result, areas);
    };
    // Rough scores are not taken where members abstain.
    if constexpr (std::is_same_v<Real, double>) {
      if (layout.parts > 1) return score(std::true_type{}, std::true_type{});
    }
    with_flag(input.weighted, [&](auto flag) { score(flag, std::false_type{}); });
  });
}

}  // namespace

const PairKernels TV_ISA::pair_kernels = {terms,         lost_terms,    scatter,    add_cells,
                                          add_all_cells, add_bits,      add_counts, slide,
                                          scores<float>, scores<double>};

}  // namespace tv
