#include <absl/container/flat_hash_map.h>

#include <cmath>
#include <numbers>

#include "simcore/model/instants.h"
#include "simcore/policy/policies.h"
#include "simcore/scheduling/ordered_policy.h"

namespace batchloop {

namespace {

// Those who have used the fewest node-seconds lately go first. A share counts as its part of a
// node.
class FairShare final : public OrderedPolicy {
 public:
  explicit FairShare(Parameters& parameters)
      : OrderedPolicy(parameters),
        owner_(parameters.Choice("by", {"user", "account"}) == 0 ? &JobRequest::user
                                                                 : &JobRequest::account),
        decay_seconds_(parameters.Seconds("half-life", 1, 1e12).value_or(7 * 86400) /
                       std::numbers::ln2) {}

 private:
  struct Usage {
    double node_seconds = 0;
    double nodes = 0;  // held since the last pass
  };

  void Prepare(const SimulationInfo& info, Subscriptions& /*wanted*/) override {
    double cores = 0;
    for (const NodeGroup& group : info.machine.groups)
      cores += 1.0 * group.cores * group.nodes.size();
    for (const PastUsage& past : info.past_usage) {
      usage_[owner_ == &JobRequest::user ? past.user : past.account].node_seconds +=
          past.cpu_seconds * info.machine.num_nodes / cores * std::exp(-past.age / decay_seconds_);
    }
    last_pass_ = info.start_time;
  }

  double KeyOf(const ClusterView::Job& job, double /*now*/) const override {
    const auto usage = usage_.find((*job.request).*owner_);
    return usage != usage_.end() ? usage->second.node_seconds : 0;
  }

  void BeginPass(const ClusterView& view) override {
    const double passed = SecondsBetween(std::exchange(last_pass_, view.now()), view.now());
    const double lost = -std::expm1(-passed / decay_seconds_);
    for (auto& [owner, usage] : usage_)
      usage.node_seconds +=
          lost * (std::exchange(usage.nodes, 0) * decay_seconds_ - usage.node_seconds);
  }

  void EndPass(const ClusterView& view) override {
    for (const auto& [key, nodes] : view.running())
      usage_[(*view.job(key.second).request).*owner_].nodes +=
          view.is_mixed() ? view.HeldBy(key.second).nodes : nodes;
  }

  std::string JobRequest::*owner_;
  double decay_seconds_;
  double last_pass_ = 0;
  absl::flat_hash_map<std::string, Usage> usage_;
};

}  // namespace

std::unique_ptr<Policy> MakeFairShare(Parameters& parameters) {
  return std::make_unique<FairShare>(parameters);
}

}  // namespace batchloop
