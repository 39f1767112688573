#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "simcore/model/ids.h"

namespace batchloop {

// The waiting jobs, in the order of submission. A tree of minima lets a search pass over whole
// stretches of jobs that are too large or too long.
class JobQueue {
 public:
  // The least that a job, or any job of a stretch, asks for.
  struct Need {
    uint64_t nodes = UINT64_MAX;
    double walltime = kNever;

    bool operator==(const Need&) const = default;
  };

  void Add(JobIndex job, Need need);
  void Remove(JobIndex job);

  std::optional<JobIndex> Head() const {
    return head_ < end_ ? std::optional(JobIndex{head_}) : std::nullopt;
  }

  size_t size() const { return size_; }
  bool Contains(JobIndex job) const {
    return Raw(job) >= head_ && Raw(job) < end_ && tree_[LeafOf(Raw(job))] != Need{};
  }
  // The fewest nodes and the shortest time that any job asks for.
  Need Least() const { return tree_.empty() ? Need{} : tree_[1]; }
  // At most so many jobs, from the head on.
  std::vector<JobIndex> First(size_t count) const;

  // The first job after `after` whose need `suits`. If a need suits, so must any smaller one.
  template <typename Predicate>
  std::optional<JobIndex> FirstAfter(JobIndex after, Predicate suits) const {
    const auto open = [&](size_t node) { return tree_[node] != Need{} && suits(tree_[node]); };
    if (Raw(after) + 1 >= end_ || !open(1)) return std::nullopt;
    for (size_t node = LeafOf(std::max(head_, Raw(after) + 1));;) {
      if (open(node)) {
        if (node >= leaves()) return JobIndex{static_cast<uint32_t>(node - leaves() + first_)};
        node *= 2;
        continue;
      }
      // On to the next subtree to the right.
      while (node % 2 == 1) node /= 2;
      if (node++ == 0) return std::nullopt;
    }
  }

 private:
  size_t leaves() const { return tree_.size() / 2; }
  size_t LeafOf(size_t job) const { return leaves() + job - first_; }
  void MakeRoomFor(uint32_t job);
  void Set(size_t job, Need need);
  Need Below(size_t node) const {
    const Need& left = tree_[2 * node];
    const Need& right = tree_[2 * node + 1];
    return {std::min(left.nodes, right.nodes), std::min(left.walltime, right.walltime)};
  }

  std::vector<Need> tree_;  // node i has the children 2i and 2i + 1; the leaves are jobs
  uint32_t first_ = 0;      // the job of the first leaf
  uint32_t head_ = 0;
  uint32_t end_ = 0;
  size_t size_ = 0;
};

}  // namespace batchloop
