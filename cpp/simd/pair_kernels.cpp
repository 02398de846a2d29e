#include "simd/pair_kernels.hpp"

#include <type_traits>

#include "simd/vectors.hpp"

namespace tv {
namespace {

template <class F>
TV_INLINE void with_word(const PairLayout& layout, F f) {
  layout.wide ? f(uint64_t{}) : f(uint32_t{});
}

template <class F>
TV_INLINE void with_flag(bool flag, F f) {
  flag ? f(std::true_type{}) : f(std::false_type{});
}

// With values of 0 and 1, a single AND fills all fields of a word.
template <bool add, class Word>
void binary_terms(PairLayout layout, const int32_t* __restrict values, Word* __restrict words) {
  for (int first = 0; first < layout.members; first += layout.fields) {
    const int end = least(first + layout.fields, layout.members);
    Word group[lanes] = {};
    for (int j = first, shift = 0; j < end; ++j, shift += layout.bits) {
      TV_EACH(p, lanes) group[p] |= Word(values[j * lanes + p]) << shift;
    }
    const int32_t* __restrict member = values;
    for (int i = 0; i < end; ++i, words += lanes, member += lanes) {
      TV_EACH(p, lanes) words[p] = (add ? words[p] : 0) + (group[p] & Word(-member[p]));
    }
  }
}

// pair(a, b) and area(a) give a term for a field whose lowest bit is `unit`.
template <bool add, class Word, class Pair, class Area>
TV_INLINE void any_terms(PairLayout layout, const int32_t* __restrict values,
                         Word* __restrict words, Pair pair, Area area) {
  for (int first = 0; first < layout.members; first += layout.fields) {
    const int end = least(first + layout.fields, layout.members);
    for (int j = first, shift = 0; j < end; ++j, shift += layout.bits) {
      int32_t own[lanes];
      TV_EACH(p, lanes) own[p] = values[j * lanes + p];
      with_flag(add || j > first, [&](auto onto) {
        for (Index i = 0; i < j * lanes; i += lanes) {
          TV_EACH(p, lanes) {
            words[i + p] = (onto ? words[i + p] : 0) + pair(values[i + p], own[p], shift);
          }
        }
      });
      Word* __restrict diagonal = words + j * lanes;
      TV_EACH(p, lanes) diagonal[p] = (add ? diagonal[p] : 0) + (area(own[p]) << shift);
    }
    words += end * lanes;
  }
}

template <bool add, class Word>
void terms_of(const PairLayout& layout, const int32_t* values, Word* words) {
  const auto mass = [](int32_t a) { return Word(a); };
  const auto present = [](int32_t a) { return Word(a != 0); };
  const auto gap = [](int32_t a, int32_t b) { return uint32_t(greatest(a - b, b - a)); };
  const auto run = [&](auto area, auto pair) { any_terms<add>(layout, values, words, pair, area); };
  switch (layout.term) {
    case Term::both:
      return binary_terms<add>(layout, values, words);
    case Term::lesser:
      return run(mass, [](int32_t a, int32_t b, int shift) { return Word(least(a, b)) << shift; });
    case Term::gap:
      return run(mass, [=](int32_t a, int32_t b, int shift) { return Word(gap(a, b)) << shift; });
    case Term::squared_gap:
      return run(mass, [=](int32_t a, int32_t b, int shift) {
        return Word(gap(a, b) * gap(a, b)) << shift;
      });
    case Term::same_label:
      return run(present, [](int32_t a, int32_t b, int shift) {
        return (a == b ? Word(1) << shift : 0) & (b != 0 ? Word(-1) : 0);
      });
    case Term::other_label:
      return run(present,
                 [](int32_t a, int32_t b, int shift) { return a != b ? Word(1) << shift : 0; });
  }
}

void terms(const PairLayout& layout, const int32_t* values, bool add, void* words) {
  with_word(layout, [&](auto word) {
    with_flag(add, [&](auto onto) {
      terms_of<decltype(onto)::value>(layout, values, static_cast<decltype(word)*>(words));
    });
  });
}

// Calls put(lane, word, vector) with the vector that starts at `word` of each lane's cell.
template <class Word, class Put>
TV_INLINE void transposed(const Word* source, Index rows, Index columns, Put put) {
  using V = Vectors<Word>;
  for (Index row = 0; row < rows; row += V::width) {
    for (Index column = 0; column < columns; column += V::width) {
      typename V::Vector square[V::width];
#pragma GCC unroll 16
      for (int i = 0; i < V::width; ++i) {
        square[i] =
            *reinterpret_cast<const typename V::Vector*>(source + (row + i) * columns + column);
      }
      V::transpose(square);
#pragma GCC unroll 16
      for (int i = 0; i < V::width; ++i) put(column + i, row, square[i]);
    }
  }
}

void scatter(const PairLayout& layout, const void* words, const int32_t* where, bool subtract,
             void* cells) {
  with_word(layout, [&](auto word) {
    using Word = decltype(word);
    using Vector = typename Vectors<Word>::Vector;
    const Index size = layout.words;
    Word* targets[lanes];
    for (int p = 0; p < lanes; ++p) targets[p] = static_cast<Word*>(cells) + where[p] * size;
    with_flag(subtract, [&](auto minus) {
      transposed(static_cast<const Word*>(words), size, lanes, [&](Index p, Index at, Vector v) {
        Vector& sum = *reinterpret_cast<Vector*>(targets[p] + at);
        sum = minus ? sum - v : sum + v;
      });
    });
  });
}

template <class Source, class Target>
TV_INLINE void add_row(const Source* __restrict source, Index length, bool subtract,
                       Target* __restrict target) {
  constexpr int step = 64 / sizeof(Source);
  with_flag(subtract, [&](auto minus) {
    for (Index x = 0; x < length; x += step) {
      TV_EACH(p, step) target[x + p] += minus ? -Target(source[x + p]) : Target(source[x + p]);
    }
  });
}

void add_cells(const PairLayout& layout, const void* source, const int32_t* where, int count,
               bool subtract, void* target) {
  with_word(layout, [&](auto word) {
    using Word = decltype(word);
    const Index size = layout.words;
    for (int i = 0; i < count; ++i) {
      const Index at = where[i] * size;
      add_row(static_cast<const Word*>(source) + at, size, subtract,
              static_cast<Word*>(target) + at);
    }
  });
}

void add_flags(const uint8_t* source, int length, bool subtract, int32_t* target) {
  add_row(source, length, subtract, target);
}

void add_counts(const int32_t* source, int length, bool subtract, int32_t* target) {
  add_row(source, length, subtract, target);
}

// The columns that leave and enter the window on its way to one lane.
struct Move {
  int leave_begin, leave_end, enter_begin, enter_end;
  bool restart;
};

// Slides `count` vectors of the window's cell, held in registers.
template <int count, bool with_common, class Word>
TV_INLINE void slide_part(const Move* moves, const Word* columns, const int32_t* common_columns,
                          Index size, Word* cell, int64_t& common_sum, Word* cells,
                          double* common) {
  using Vector = typename Vectors<Word>::Vector;
  const auto vectors = [](const Word* at) {
    return reinterpret_cast<Vector*>(const_cast<Word*>(at));
  };
  Vector sum[count];
  int64_t shared = common_sum;
  for (int v = 0; v < count; ++v) sum[v] = vectors(cell)[v];
  for (int p = 0; p < lanes; ++p) {
    const Move move = moves[p];
    if (move.restart) {
      for (int v = 0; v < count; ++v) sum[v] = Vector{};
      shared = 0;
    }
    for (Index x = move.leave_begin; x < move.leave_end; ++x) {
      for (int v = 0; v < count; ++v) sum[v] -= vectors(columns + x * size)[v];
      if (with_common) shared -= common_columns[x];
    }
    for (Index x = move.enter_begin; x < move.enter_end; ++x) {
      for (int v = 0; v < count; ++v) sum[v] += vectors(columns + x * size)[v];
      if (with_common) shared += common_columns[x];
    }
    for (int v = 0; v < count; ++v) vectors(cells + p * size)[v] = sum[v];
    if (with_common) common[p] = double(shared);
  }
  for (int v = 0; v < count; ++v) vectors(cell)[v] = sum[v];
  if (with_common) common_sum = shared;
}

template <int most, class F>
TV_INLINE void with_count(int count, F f) {
  if constexpr (most > 1) {
    if (count < most) return with_count<most - 1>(count, f);
  }
  f(std::integral_constant<int, most>{});
}

void slide(const PairLayout& layout, const void* columns, const int32_t* common_columns, int width,
           int radius, const int32_t* centres, Window& window, void* scratch, void* words,
           double* common) {
  Move moves[lanes];
  int begin = window.begin, end = window.end;
  for (int p = 0; p < lanes; ++p) {
    const int to_begin = greatest(centres[p] - radius, 0);
    const int to_end = least(centres[p] + radius + 1, width);
    const bool restart = to_begin - begin >= end - to_begin;
    moves[p] = {restart ? to_begin : begin, to_begin, restart ? to_begin : end, to_end, restart};
    begin = to_begin, end = to_end;
  }
  window.begin = begin, window.end = end;
  with_word(layout, [&](auto word) {
    using Word = decltype(word);
    using V = Vectors<Word>;
    constexpr int registers = 12;
    const Index size = layout.words;
    Word* cells = static_cast<Word*>(scratch);
    for (Index at = 0; at < size; at += registers * V::width) {
      with_count<registers>(int((size - at) / V::width), [&](auto count) {
        with_flag(at == 0, [&](auto first) {
          slide_part<decltype(count)::value, decltype(first)::value>(
              moves, static_cast<const Word*>(columns) + at, common_columns, size,
              static_cast<Word*>(window.cell) + at, window.common, cells + at, common);
        });
      });
    }
    transposed(cells, lanes, size, [&](Index w, Index p, typename V::Vector v) {
      *reinterpret_cast<typename V::Vector*>(static_cast<Word*>(words) + w * lanes + p) = v;
    });
  });
}

template <Measure measure, class Word, class Real>
void scores_of(PairLayout layout, const ScoreInput& input, Real* __restrict scores,
               Real* __restrict areas) {
  // Narrow fields leave the top bit free, and a signed conversion is the quicker one.
  using Field = std::conditional_t<sizeof(Word) == 4, int32_t, uint64_t>;
  const Word mask = Word(-1) >> (8 * sizeof(Word) - layout.bits);
  const Word* __restrict words = static_cast<const Word*>(input.words);
  const double* __restrict weights = input.weights;
  Real common[lanes], mismatch[lanes];
  TV_EACH(p, lanes) common[p] = Real(input.common[p]);
  if (measure == Measure::match) TV_EACH(p, lanes) mismatch[p] = Real(1 / input.mismatch[p]);
  for (int j = 0, field = 0; j < layout.members; ++j, ++field) {
    if (field == layout.fields) words += j * lanes, field = 0;
    const int shift = field * layout.bits;
    const Real own_weight = Real(weights[j]);
    Real area[lanes], score[lanes] = {};
    TV_EACH(p, lanes) area[p] = Real(Field(words[j * lanes + p] >> shift & mask)) + common[p];
    for (Index i = 0; i < j; ++i) {
      const Real weight = Real(weights[i]);
      TV_EACH(p, lanes) {
        const Real sum = Real(Field(words[i * lanes + p] >> shift & mask));
        Real similarity;
        if constexpr (measure == Measure::match) {
          similarity = 1 - sum * mismatch[p];
        } else {
          const Real both = sum + common[p], total = areas[i * lanes + p] + area[p];
          const Real ratio =
              measure == Measure::dice ? (both + both) / total : both / (total - both);
          similarity = total > 0 ? ratio : 1;
        }
        score[p] += weight * similarity;
        scores[i * lanes + p] += own_weight * similarity;
      }
    }
    TV_EACH(p, lanes) {
      scores[j * lanes + p] = score[p] + own_weight;
      areas[j * lanes + p] = area[p];
    }
  }
}

template <class Real>
void scores(const PairLayout& layout, const ScoreInput& input, Real* result, Real* areas) {
  with_word(layout, [&](auto word) {
    using Word = decltype(word);
    const auto run = input.measure == Measure::jaccard ? scores_of<Measure::jaccard, Word, Real>
                     : input.measure == Measure::dice  ? scores_of<Measure::dice, Word, Real>
                                                       : scores_of<Measure::match, Word, Real>;
    run(layout, input, result, areas);
  });
}

}  // namespace

const PairKernels TV_ISA::pair_kernels = {terms,      scatter, add_cells,     add_flags,
                                          add_counts, slide,   scores<float>, scores<double>};

}  // namespace tv
