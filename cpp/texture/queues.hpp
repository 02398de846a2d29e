// Priority queues of claims for multi-object fuzzy segmentation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <queue>
#include <vector>

namespace tv {

// An object's claim on a node.
struct Claim {
  uint32_t node, object;
};

// Claims of integer strength, strongest first. None may be stronger than the last one taken.
class BucketQueue {
 public:
  explicit BucketQueue(uint16_t strongest) : buckets_(size_t{strongest} + 1), level_(strongest) {}

  void push(uint16_t strength, Claim claim) { buckets_[strength].push_back(claim); }

  bool pop(uint16_t& strength, Claim& claim) {
    for (; buckets_[level_].empty(); --level_) {
      if (level_ == 0) return false;
      std::vector<Claim>().swap(buckets_[level_]);
    }
    strength = uint16_t(level_);
    claim = buckets_[level_].back();
    buckets_[level_].pop_back();
    return true;
  }

 private:
  std::vector<std::vector<Claim>> buckets_;
  size_t level_;
};

// The same for real strengths. Most claims are as strong as the last one, and skip the heap.
class HeapQueue {
 public:
  explicit HeapQueue(double strongest) : level_(strongest) {}

  void push(double strength, Claim claim) {
    strength == level_ ? current_.push_back(claim) : weaker_.push({strength, claim});
  }

  bool pop(double& strength, Claim& claim) {
    if (current_.empty()) {
      if (weaker_.empty()) return false;
      level_ = weaker_.top().strength;
      current_.push_back(weaker_.top().claim);
      weaker_.pop();
    }
    strength = level_;
    claim = current_.back();
    current_.pop_back();
    return true;
  }

 private:
  struct Entry {
    double strength;
    Claim claim;
    bool operator<(const Entry& other) const { return strength < other.strength; }
  };
  std::vector<Claim> current_;
  std::priority_queue<Entry> weaker_;
  double level_;
};

}  // namespace tv
