#pragma once

#include "simcore/scheduling/parameters.h"
#include "simcore/scheduling/policy.h"

namespace batchloop {

// Starts jobs by their keys, the lowest first and ties in the order of submission, until one does
// not fit. With the parameter `backfill`, that one gets EASY's promise, and the rest are tried.
// With `hold`, it stays first until it has started.
class OrderedPolicy : public Policy {
 public:
  explicit OrderedPolicy(Parameters& parameters)
      : backfills_(parameters.Flag("backfill", false)), holds_(parameters.Flag("hold", false)) {}

 protected:
  // Within one pass, a job's key may rise when others start, but never fall.
  double KeyOf(const ClusterView::Job& job, double now) const override = 0;
  virtual void BeginPass(const ClusterView& /*view*/) {}
  virtual void NoteStart(JobIndex /*job*/, const ClusterView& /*view*/) {}
  virtual void EndPass(const ClusterView& /*view*/) {}

 private:
  void Schedule(const StepReply& reply, ClusterView& view) final;
  void StartByKey(ClusterView& view);

  bool backfills_;
  bool holds_;
  std::optional<JobIndex> held_;
  std::vector<std::pair<double, JobIndex>> heap_;  // scratch
};

}  // namespace batchloop
