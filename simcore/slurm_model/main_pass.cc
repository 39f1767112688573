#include <algorithm>

#include "simcore/slurm_model/passes.h"

namespace batchloop::slurm_model {

namespace {

class MainPass {
 public:
  explicit MainPass(Controller& controller)
      : controller_(controller),
        rules_(controller.site().rules.passes),
        open_(controller.nodes_in_service()),
        partitions_(controller.site().layout.partitions.size()) {
    for (const Demand* demand : controller.queue().demands()) {
      const size_t number = demand->partition - controller.site().layout.partitions.data();
      open_partitions_ += std::exchange(partitions_[number].is_open, true) ? 0 : 1;
    }
  }

  bool Run(bool whole_queue) {
    double depth = 0;
    double starts = 0;
    for (const Queue::Entry& entry : controller_.queue().entries()) {
      if (entry.job == nullptr || controller_.IsHeldBack(*entry.job)) continue;
      if (open_partitions_ == 0 && entry.job->reservation == nullptr) return true;
      PartitionState& partition = partitions_[entry.choice->standing->partition_number];
      if (partition.depth++ >= rules_.main_depth_per_partition) continue;
      if (starts >= rules_.main_starts || (!whole_queue && depth++ > rules_.main_depth))
        return false;
      starts += Try(*entry.job, *entry.choice, partition) ? 1 : 0;
    }
    return true;
  }

 private:
  struct PartitionState {
    bool is_open = false;  // Jobs wait in it, and none has yet had to wait for nodes.
    double depth = 0;
  };

  bool Try(Job& job, const Choice& choice, PartitionState& partition) {
    if (job.reservation != nullptr ? closed_reservations_.contains(*job.reservation)
                                   : !partition.is_open)
      return false;
    if (!Standings::AllowsOneMore(*choice.standing, kRunningJobs)) return false;
    const Demand& demand = *choice.demand;
    // Only backfilling starts heterogeneous jobs.
    if (job.parts || open_.Intersection(demand.partition->nodes).Count() < demand.min_nodes) {
      Close(demand, partition);
      return false;
    }
    NodeBits nodes = open_.Intersection(demand.nodes);
    controller_.KeepUnreserved(job, choice, controller_.now(), nodes);
    // A job whose nodes are down or reserved holds back no other.
    if (nodes.Count() < demand.min_nodes) return false;
    controller_.occupancy().KeepOpenToUser(job, choice, nodes);
    const Controller::Outcome outcome = controller_.TryToStart(job, choice, nodes);
    if (outcome != Controller::Outcome::kNodesBusy) return outcome == Controller::Outcome::kStarted;
    if (demand.required_nodes.size() >= demand.min_nodes) {
      for (const uint32_t node : demand.required_nodes) open_.Set(node, false);
    } else if (job.reservation != nullptr) {
      closed_reservations_.insert(*job.reservation);
    } else if (MayReserve(job, choice, rules_, controller_.now())) {
      Close(demand, partition);
    }
    return false;
  }

  void Close(const Demand& demand, PartitionState& partition) {
    open_partitions_ -= std::exchange(partition.is_open, false) ? 1 : 0;
    open_.Remove(demand.partition->nodes);
  }

  Controller& controller_;
  const PassRules& rules_;
  NodeBits open_;
  std::vector<PartitionState> partitions_;
  size_t open_partitions_ = 0;
  std::set<std::string> closed_reservations_;
};

}  // namespace

bool RunMainPass(Controller& controller, bool whole_queue) {
  return MainPass(controller).Run(whole_queue);
}

}  // namespace batchloop::slurm_model
