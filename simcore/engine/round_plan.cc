#include "simcore/engine/round_plan.h"

#include <algorithm>
#include <cmath>

#include "simcore/engine/fast/demand.h"
#include "simcore/engine/fast/work_demand.h"
#include "simcore/model/status.h"

namespace batchloop {
namespace {

// The part of its latency that a round's bytes may take, alone, for it to count as sharing nothing.
constexpr double kNegligible = 0.01;
// How many routes the rounds of one pairwise exchange may follow, and the rounds that it has
// anyway.
constexpr uint64_t kRouteBudget = 1 << 18;
constexpr uint64_t kFewestShifts = 64;

std::optional<double> SecondsIfNegligible(const Demand& demand) {
  const double transfer = demand.TransferSecondsAlone();
  if (transfer > kNegligible * demand.latency()) return std::nullopt;
  return demand.latency() + transfer;
}

class Planner {
 public:
  Planner(const Machine& machine, const std::shared_ptr<const Placement>& placement, TeamId team,
          bool by_id)
      : machine_(machine), placement_(placement), team_(team), by_id_(by_id) {}

  void Add(Round round) {
    if (!status_.ok()) return;
    absl::StatusOr<WorkHandle> work =
        DemandOf(machine_, placement_, RoundWork{team_, &round, 1, by_id_});
    status_ = work.status();
    if (!work.ok()) return;
    auto demand = std::static_pointer_cast<const Demand>(*std::move(work));
    if (last_ && last_->Resembles(*demand)) {
      plan_.back().round.repeats += round.repeats;
      return;
    }
    plan_.push_back({std::move(round), demand->latency(), demand->figures().global_bytes,
                     SecondsIfNegligible(*demand)});
    last_ = std::move(demand);
  }

  absl::StatusOr<std::vector<PlannedRound>> Finish() && {
    RETURN_IF_ERROR(status_);
    return std::move(plan_);
  }

 private:
  const Machine& machine_;
  const std::shared_ptr<const Placement>& placement_;
  TeamId team_;
  bool by_id_;
  absl::Status status_;
  std::vector<PlannedRound> plan_;
  std::shared_ptr<const Demand> last_;
};

uint32_t MaxShifts(const Machine& machine, const Placement& placement, const Team& team) {
  uint64_t routes = placement.contention.links ? team.size() : 0;  // of one round
  for (const NodeRange range : team.nodes.ranges())
    machine.ForEachRun(range, [&routes](NodeRange, const HostRun&) { ++routes; });
  return std::max(kFewestShifts, kRouteBudget / std::max<uint64_t>(routes, 1));
}

// Ranks that share a node combine their data there first.
double StepsInNodes(const Machine& machine, const Team& team, uint32_t ranks_per_node) {
  const uint32_t per_host = machine.num_nodes() / machine.num_hosts();
  if (per_host == 1) return std::ceil(std::log2(ranks_per_node));
  const NodeSet cores(team.nodes);
  uint32_t most = 1;
  for (const uint32_t host : BlocksTouching(cores, per_host))
    most = std::max(
        most,
        cores.Intersection(NodeSet(NodeRange{host * per_host, (host + 1) * per_host})).size());
  return std::ceil(std::log2(most));
}

}  // namespace

absl::StatusOr<CollectivePlan> PlanCollective(
    const Machine& machine, const std::shared_ptr<const Placement>& placement, TeamId team,
    const Collective& collective,
    absl::FunctionRef<std::optional<uint32_t>(bool streaming)> take_tree) {
  const Topology topology = machine.topology().value_or(Topology{});
  const OffloadSpec offload = topology.offload.value_or(OffloadSpec{});
  const bool streaming = collective.bytes > offload.small_bytes;
  const std::optional<uint32_t> height =
      collective.algorithm == Algorithm::kOffload ? take_tree(streaming) : std::nullopt;
  CollectivePlan plan{topology.call_overhead, height.has_value()};
  Planner planner(machine, placement, team, plan.offloaded);
  if (height) {
    plan.overhead += (streaming ? offload.streaming_overhead : offload.overhead) +
                     offload.in_node_time *
                         StepsInNodes(machine, placement->team(team), placement->ranks_per_node);
    if (collective.operation != Operation::kBarrier)
      plan.overhead += *height * offload.combine_time;
    // A ring in the order of the ids goes once up and once down each edge of the tree.
    planner.Add(
        ShiftRound(collective.ranks, 1, collective.bytes / (streaming ? offload.efficiency : 1)));
  } else {
    ForEachRound(collective, MaxShifts(machine, *placement, placement->team(team)),
                 [&planner](Round round) { planner.Add(std::move(round)); });
  }
  ASSIGN_OR_RETURN(plan.rounds, std::move(planner).Finish());
  return plan;
}

absl::StatusOr<MessagePlan> PlanMessages(const Machine& machine,
                                         const std::shared_ptr<const Placement>& placement,
                                         const MessageWork& work) {
  ASSIGN_OR_RETURN(const WorkHandle demand, DemandOf(machine, placement, work));
  return MessagePlan{demand->figures(), SecondsIfNegligible(static_cast<const Demand&>(*demand))};
}

}  // namespace batchloop
