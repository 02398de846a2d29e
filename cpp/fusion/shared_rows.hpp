#pragma once

#include "base/arena.hpp"
#include "fusion/local_job.hpp"

namespace tv {

// The rows of a part of the image, scanned once by all threads together for whichever needs them.
class SharedRows {
 public:
  struct Row {
    Pixels::Saved mixed, open;
    const uint64_t* common;  // as in RowTerms
  };

  // Scans along the swept axis until `part` ends or the memory for it is used up, and writes the
  // pixels of its core that need no vote. In 2D, `part` is one slice.
  SharedRows(const LocalJob& job, const Tile& part, Arena& arena, int threads);

  // The start of the part, as far as the rows that its windows reach are here. It may be empty.
  const Tile& covered() const { return covered_; }

  const Row& at(Index z, Index y) const { return *rows_[number(z, y)]; }

  // How much work the vote on each row of the covered core is, with 0 for none.
  RowCosts costs() const {
    const Index first = number(covered_.core[0].begin, covered_.core[1].begin);
    return {costs_ + first, covered_.reach[1].size()};
  }

 private:
  class Writer;

  Index number(Index z, Index y) const {
    return (z - covered_.reach[0].begin) * covered_.reach[1].size() + y - covered_.reach[1].begin;
  }

  Tile covered_;
  const Row** rows_;
  int32_t* costs_;
};

}  // namespace tv
