#include "simd/run_kernels.hpp"

#include "simd/vectors.hpp"

namespace tv {
namespace {

template <class T>
void flag_changes_of(const T* __restrict row, int length, uint8_t* __restrict flags) {
  flags[0] = row[0] != 0;
  if (length <= chunk) {
    TV_EACH(x, length - 1) flags[x + 1] = row[x + 1] != row[x];
    return;
  }
  each_chunk(length - 1, [&](Index x) {
    TV_EACH(p, chunk) flags[x + p + 1] = row[x + p + 1] != row[x + p];
  });
}

void flag_changes(const void* row, Dtype dtype, int length, uint8_t* flags) {
  with_bits(dtype, [&](auto type) {
    flag_changes_of(static_cast<const decltype(type)*>(row), length, flags);
  });
}

TV_INLINE void fill_block(int32_t* at, int32_t value) {
  TV_EACH_VECTOR(p, Ints) Ints::store(at + p, Ints::all(value));
}

void draw(const Run* runs, int count, const int32_t* values, int length, int32_t* row) {
  memset(row, 0, round_up(length, chunk) * sizeof *row);
  for (int i = 0; i < count; ++i) {
    const Run run = runs[i];
    const int32_t value = values[run.object];
    // Whole blocks overshoot the run, and one block of zeros takes that back.
    for (int x = run.begin; x < run.end; x += lanes) fill_block(row + x, value);
    fill_block(row + run.end, 0);
  }
}

void count_ballots(const int32_t* ballots, Index stride, const int32_t* weights, int members,
                   const int32_t* turnouts, int length, int32_t* __restrict winners) {
  const Ints::V zero{};
  for (int start = 0; start < length; start += chunk) {
    int32_t tops[chunk];
    for (int p = 0; p < chunk; p += Ints::width) {
      const int32_t* column = ballots + start + p;
      Ints::V leader{}, top{};
      for (int k = 0; k < members; ++k) {
        const Ints::V seed = Ints::load(column + k * stride);
        // Most members repeat the leader or name nothing, which spares the square of their number.
        if (!Ints::any(seed == leader ? zero : seed)) continue;
        // A seed's whole tally is found at the first member that names it.
        Ints::V tally{};
        for (int i = k; i < members; ++i) {
          tally += Ints::load(column + i * stride) == seed ? Ints::all(weights[i]) : zero;
        }
        tally = seed == 0 ? zero : tally;
        leader = tally > top ? seed : tally == top ? least(seed, leader) : leader;
        top = greatest(top, tally);
      }
      Ints::store(winners + start + p, leader);
      Ints::store(tops + p, top);
    }
    int32_t* __restrict leaders = winners + start;
    TV_EACH(p, chunk) leaders[p] &= -int32_t(2 * tops[p] >= turnouts[leaders[p]]);
  }
}

}  // namespace

const RunKernels TV_ISA::run_kernels = {flag_changes, draw, count_ballots};

}  // namespace tv
