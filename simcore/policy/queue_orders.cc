// The orders that are one formula over a job.
#include <cmath>

#include "simcore/model/instants.h"
#include "simcore/policy/policies.h"
#include "simcore/scheduling/ordered_policy.h"

namespace batchloop {

namespace {

struct Terms {
  double estimate;
  double remaining;
  double size;
  double submission;  // since the workload's first
  double wait;
  double priority;
};

class FormulaOrder : public OrderedPolicy {
 public:
  using Key = double (*)(const Terms&);
  FormulaOrder(Parameters& parameters, Key key) : OrderedPolicy(parameters), key_(key) {}

 private:
  void Prepare(const SimulationInfo& info, Subscriptions& /*unchanged*/) override {
    origin_ = info.workload_start;
    counts_cores_ = info.allocates_shares;
  }

  double KeyOf(const ClusterView::Job& job, double now) const override {
    const JobRequest& request = *job.request;
    return key_({request.ExpectedSeconds(), job.seconds,
                 counts_cores_ ? job.demand->cores : request.nodes.min,
                 request.submit_time - origin_, SecondsBetween(request.submit_time, now),
                 request.priority});
  }

  Key key_;
  double origin_ = 0;
  bool counts_cores_ = false;
};

class ShortestRemaining final : public FormulaOrder {
 public:
  explicit ShortestRemaining(Parameters& parameters)
      : FormulaOrder(parameters, [](const Terms& job) { return job.remaining; }) {
    set_preemption(Preemption::kSuspend);
  }

 private:
  double UrgencyOf(const ClusterView::Job& job, double now) const override {
    return job.nodes.empty() ? job.seconds_run - job.seconds : -SecondsBetween(now, job.limit);
  }
};

// Keeps a logarithm or a quotient finite.
double AtLeastOne(double seconds) { return std::max(1.0, seconds); }

std::unique_ptr<Policy> By(Parameters& parameters, FormulaOrder::Key key) {
  return std::make_unique<FormulaOrder>(parameters, key);
}

}  // namespace

std::unique_ptr<Policy> MakeSjf(Parameters& parameters) {
  return By(parameters, [](const Terms& job) { return job.estimate; });
}

std::unique_ptr<Policy> MakeSrtf(Parameters& parameters) {
  return std::make_unique<ShortestRemaining>(parameters);
}

std::unique_ptr<Policy> MakePriority(Parameters& parameters) {
  return By(parameters, [](const Terms& job) { return -job.priority; });
}

std::unique_ptr<Policy> MakeWfp3(Parameters& parameters) {
  return By(parameters, [](const Terms& job) {
    const double ratio = job.wait / AtLeastOne(job.estimate);
    return -ratio * ratio * ratio * job.size;
  });
}

std::unique_ptr<Policy> MakeUnicep(Parameters& parameters) {
  return By(parameters, [](const Terms& job) {
    return -job.wait / (AtLeastOne(job.estimate) * AtLeastOne(std::log2(job.size)));
  });
}

std::unique_ptr<Policy> MakeF1(Parameters& parameters) {
  return By(parameters, [](const Terms& job) {
    return job.size * std::log10(AtLeastOne(job.estimate)) +
           870 * std::log10(AtLeastOne(job.submission));
  });
}

}  // namespace batchloop
