#pragma once

#include <vector>

#include "fusion/joint/pixel_set.hpp"
#include "fusion/joint/windows.hpp"

namespace tv::joint {

// An atlas's best patch for a patch of the target, and its say in the vote.
struct Match {
  int32_t source;  // the atlas's window, plus the offset's shift
  int32_t weight;
};

// The matches that have a weight, for the patches centred in one tile.
struct Matches {
  Box box{};
  std::vector<int32_t> firsts;  // by pixel of the box, and one more
  std::vector<Match> list;

  const int32_t* firsts_of_row(Index z, Index y) const {
    return &firsts[((z - box.begin[0]) * box.extent(1) + y - box.begin[1]) * box.extent(2)];
  }
};

// Finds each atlas's best patches and weighs them, a tile at a time.
class Matcher {
 public:
  // The target is the last of the images. An atlas offers no patch round a pixel where it abstains.
  Matcher(const Ensemble& images, const Silence& silence, const std::vector<LevelScale>& scales,
          const PixelSet& centres, const Geometry& geometry);

  Matches match(const Box& tile);

 private:
  struct Centre {
    int32_t pixel;  // in the box
    int32_t place;  // in a window
    int32_t lane;   // among those of all runs
  };

  void list_centres(const Box& box);
  void search(const Box& box);
  void weigh(const Centre* centres, int count, Matches& matches);
  void leave_out_the_silent(const Centre& centre, const Box& box, int lane);
  int32_t best_shift(int atlas, const Centre& centre) const;

  const JointKernels& kernels_;
  const Silence& silence_;
  const std::vector<LevelScale>& scales_;
  const PixelSet& all_centres_;
  const Geometry& geometry_;
  const int atlases_;
  const int unshifted_;  // the shift of offset 0
  int32_t rank_mask_ = 0;
  int scratch_row_, scratch_plane_;
  Windows<Level> windows_;
  std::vector<Centre> centres_;
  std::vector<PatchRun> runs_;
  std::vector<int32_t> first_runs_;
  std::vector<const Level*> patches_;
  std::vector<Match> found_;
  Buffer<float> search_images_, sum_scratch_;
  Buffer<int32_t> search_scratch_, best_, weights_, speaks_;
  Buffer<Level> errors_;
  Buffer<double> products_, solution_;
};

}  // namespace tv::joint
