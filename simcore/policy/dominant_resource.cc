#include <absl/container/flat_hash_map.h>

#include "simcore/policy/policies.h"
#include "simcore/scheduling/ordered_policy.h"

namespace batchloop {

namespace {

// The user whose largest share of any of the machine's resources is the smallest goes first. A job
// without a user stands for itself, with the share that it asks for.
class DominantResource final : public OrderedPolicy {
 public:
  using OrderedPolicy::OrderedPolicy;

 private:
  using Amounts = ClusterView::Amounts;

  // It counts whole nodes or else cores, and memory where the machine states it.
  void Prepare(const SimulationInfo& info, Subscriptions& /*subscriptions*/) override {
    machine_ = {.nodes = info.allocates_shares ? kNever : info.machine.num_nodes,
                .cores = info.allocates_shares ? 0 : kNever};
    for (const NodeGroup& group : info.machine.groups) {
      const double count = group.nodes.size();
      machine_.cores += count * group.cores;
      machine_.gpus += count * group.gpus;
      machine_.memory += count * static_cast<double>(group.capacity().memory);
    }
  }

  double ShareOf(const Amounts& held) const {
    return std::max({held.nodes / machine_.nodes, held.cores / machine_.cores,
                     held.gpus / std::max(1.0, machine_.gpus), held.memory / machine_.memory});
  }

  static Amounts AskedBy(const ClusterView::Job& job) {
    const double size = job.request->nodes.min;
    if (job.demand == nullptr)
      return {.nodes = size, .gpus = size * job.request->gpus_per_node.min};
    Amounts asked{.nodes = size, .cores = job.demand->cores};
    for (const auto& [nodes, share] : job.demand->shares) {
      asked.gpus += 1.0 * nodes * share.gpus;
      asked.memory += nodes * static_cast<double>(share.memory);
    }
    return asked;
  }

  double KeyOf(const ClusterView::Job& job, double /*now*/) const override {
    if (job.request->user.empty()) return ShareOf(AskedBy(job));
    const auto held = held_.find(job.request->user);
    return held != held_.end() ? ShareOf(held->second) : 0;
  }

  void BeginPass(const ClusterView& view) override {
    held_.clear();
    if (!view.queue().Head()) return;
    for (const auto& [key, nodes] : view.running()) NoteStart(key.second, view);
  }

  void NoteStart(JobIndex job, const ClusterView& view) override {
    const Amounts more = view.HeldBy(job);
    Amounts& held = held_[view.job(job).request->user];
    held = {held.nodes + more.nodes, held.cores + more.cores, held.gpus + more.gpus,
            held.memory + more.memory};
  }

  Amounts machine_;
  absl::flat_hash_map<std::string, Amounts> held_;
};

}  // namespace

std::unique_ptr<Policy> MakeDominantResource(Parameters& parameters) {
  return std::make_unique<DominantResource>(parameters);
}

}  // namespace batchloop
