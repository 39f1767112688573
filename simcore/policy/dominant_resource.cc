#include <absl/container/flat_hash_map.h>

#include "simcore/policy/policies.h"
#include "simcore/scheduling/ordered_policy.h"

namespace batchloop {

namespace {

// The user whose larger share, of the nodes or of the GPUs, is the smallest goes first. A job
// without a user stands for itself, with the share that it asks for.
class DominantResource final : public OrderedPolicy {
 public:
  using OrderedPolicy::OrderedPolicy;

 private:
  struct Amounts {
    double nodes = 0;
    double gpus = 0;
  };

  void Prepare(const SimulationInfo& info, Subscriptions& /*subscriptions*/) override {
    machine_.nodes = info.machine.num_nodes;
    for (const NodeGroup& group : info.machine.groups)
      machine_.gpus += static_cast<double>(group.gpus) * group.nodes.size();
  }

  double ShareOf(Amounts held) const {
    return std::max(held.nodes / machine_.nodes, held.gpus / std::max(1.0, machine_.gpus));
  }

  double KeyOf(const ClusterView::Job& job, double /*now*/) const override {
    const JobRequest& request = *job.request;
    const double size = request.nodes.min;
    if (request.user.empty()) return ShareOf({size, size * request.gpus_per_node.min});
    const auto held = held_.find(request.user);
    return held != held_.end() ? ShareOf(held->second) : 0;
  }

  void BeginPass(const ClusterView& view) override {
    held_.clear();
    if (!view.queue().Head()) return;
    for (const auto& [key, nodes] : view.running()) NoteStart(view.job(key.second));
  }

  void NoteStart(const ClusterView::Job& job) override {
    Amounts& held = held_[job.request->user];
    held.nodes += static_cast<double>(job.nodes.size());
    held.gpus += static_cast<double>(job.nodes.size() * job.gpus_per_node);
  }

  Amounts machine_;
  absl::flat_hash_map<std::string, Amounts> held_;
};

}  // namespace

std::unique_ptr<Policy> MakeDominantResource(Parameters& parameters) {
  return std::make_unique<DominantResource>(parameters);
}

}  // namespace batchloop
