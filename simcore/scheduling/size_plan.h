#pragma once

#include <vector>

#include "simcore/scheduling/cluster_view.h"

namespace batchloop {

// The steps from which a malleable policy makes the sizes that it wants for the jobs.
class Sizing {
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

  static Entry EntryOf(JobIndex job, const ClusterView& view);
  // The running jobs that can be resized, in the order of submission.
  static std::vector<Entry> ResizableJobs(const ClusterView& view);

  virtual ~Sizing() = default;

  virtual int64_t FreeFor(const Entry& newcomer) const = 0;
  // Adds a waiting job. What is not free comes from those furthest above the level, down to
  // `floor`. Returns false, and changes nothing, if that is not enough.
  virtual bool Admit(Entry newcomer, int64_t size, Bound floor) = 0;
  // Gives the free nodes to those furthest below the level, up to `ceiling`.
  virtual void Grow(Bound ceiling) = 0;
  // Brings all as near to one level as they can be, whatever sizes they have.
  virtual void DealAfresh() = 0;
};

// Works out the sizes on counts, before any node moves.
class SizePlan final : public Sizing {
 public:
  SizePlan(const ClusterView& view, Fairness fairness);

  int64_t FreeFor(const Entry& /*newcomer*/) const override { return free_; }
  // With what the jobs hold above `floor`.
  int64_t FreeAbove(Bound floor) const;

  bool Admit(Entry newcomer, int64_t size, Bound floor) override;
  void Grow(Bound ceiling) override;
  void DealAfresh() override;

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
