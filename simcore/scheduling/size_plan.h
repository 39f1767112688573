#pragma once

#include <vector>

#include "simcore/scheduling/cluster_view.h"

namespace batchloop {

// The sizes that a malleable policy wants for the jobs, worked out on counts before any node moves.
class SizePlan {
 public:
  struct Entry {
    JobIndex job{};
    int64_t min = 0;
    int64_t preferred = 0;
    int64_t max = 0;
    int64_t size = 0;
    bool newcomer = false;
  };
  using Bound = int64_t Entry::*;

  // Jobs are level when (size - base) / weight is the same for all.
  struct Fairness {
    Bound base = &Entry::min;
    bool by_range = false;  // the weight is max - min, and not 1
  };

  // It begins with the running jobs that can be resized.
  SizePlan(const ClusterView& view, Fairness fairness);

  static Entry EntryOf(JobIndex job, const ClusterView& view);

  int64_t free() const { return free_; }
  // With what the jobs hold above `floor`.
  int64_t FreeAbove(Bound floor) const;

  // Adds a waiting job. What is not free comes from those furthest above the level, down to
  // `floor`. Returns false, and changes nothing, if that is not enough.
  bool Admit(Entry newcomer, int64_t size, Bound floor);
  // Gives the free nodes to those furthest below the level, up to `ceiling`.
  void Grow(Bound ceiling);
  // Takes all back to their minimum, and then grows them.
  void DealAfresh();

  // Whether every job has its planned size already.
  bool IsMetBy(const ClusterView& view) const;
  void Apply(ClusterView& view) const;

 private:
  struct Range {
    int64_t low = 0;
    int64_t high = 0;
  };

  void Level(const std::vector<Range>& ranges, int64_t total);
  int64_t Held() const;

  Fairness fairness_;
  std::vector<Entry> entries_;
  int64_t free_;
};

}  // namespace batchloop
