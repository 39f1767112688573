#include "simcore/slurm_model/sizing.h"

#include <algorithm>

#include "simcore/formats/text/spelling.h"
#include "simcore/model/request_fit.h"
#include "simcore/slurm_model/selection.h"

namespace batchloop::slurm_model {

namespace {

int64_t QuotientRoundedUp(int64_t amount, int64_t divisor) {
  return (amount + divisor - 1) / divisor;
}

// For a job whose cores may be split in any way.
void SetTotals(const JobRequest& request, const MachineInfo& machine, Demand& demand) {
  const ResourceRequest& asked = *request.resources;
  demand.total_cores = asked.num_cores;
  const double per_task = ReadNumber(Attribute(request, "cpus-per-task")).value_or(1);
  if (per_task >= 1 && per_task * demand.min_nodes <= asked.num_cores &&
      asked.num_cores % static_cast<uint32_t>(per_task) == 0)
    demand.cores_per_task = static_cast<int64_t>(per_task);
  if (asked.num_gpus == 0 && demand.gpus == 0)
    demand.max_nodes = std::min<int64_t>(WidestSpread(machine, request),
                                         demand.total_cores / demand.cores_per_task);
  demand.least_cores = demand.max_nodes == 1 ? demand.total_cores : demand.cores_per_task;
}

// For a job that takes all of a node's memory, that of the smallest of the `nodes`.
int64_t LeastMemoryPerNode(const Demand& demand, const NodeBits& nodes, const Layout& layout) {
  if (!demand.all_memory) return demand.memory_per_node;
  int64_t least = kEndlessMemory;
  nodes.ForEach(
      [&](uint32_t node) { least = std::min(least, demand.MemoryOn(layout.nodes[node], 0)); });
  return least != kEndlessMemory ? least : 0;
}

void AddCoresForMemoryAndGpus(const JobRequest& request, const Layout& layout, Demand& demand) {
  const Sizing& sizing = demand.partition->sizing;
  const int64_t most = sizing.most_memory_per_cpu;
  if (most > 0 && demand.memory_per_core > most) {
    const int64_t factor = QuotientRoundedUp(demand.memory_per_core, most);
    demand.cores_per_asked_core = factor;
    demand.memory_per_core = QuotientRoundedUp(demand.memory_per_core, factor);
    for (int64_t* cores : {&demand.total_cores, &demand.least_cores, &demand.cores_per_task})
      *cores *= factor;
    return;
  }
  if (most > 0) {
    const int64_t cores =
        QuotientRoundedUp(LeastMemoryPerNode(demand, demand.partition->nodes, layout), most);
    // Slurm hands them out in whole tasks.
    demand.least_cores = std::max(demand.least_cores, cores - cores % demand.cores_per_task);
  }
  if (Attribute(request, "cpus-per-task").empty())
    demand.least_cores = std::max(demand.least_cores, sizing.cpus_per_gpu * demand.gpus);
}

}  // namespace

Demand SizeOf(const Job& job, const PartitionRules& partition, const Site& site,
              const MachineInfo& machine) {
  const JobRequest& request = *job.request;
  const ResourceRequest& asked = *request.resources;
  const Eligibility* eligibility = job.eligibility.get();
  const NodeShare share = eligibility != nullptr ? eligibility->shares.front().share
                                                 : NodeShare{.gpus = request.gpus_per_node.min};
  Demand demand{&partition};
  demand.whole_nodes = eligibility == nullptr || eligibility->whole_nodes;
  demand.min_nodes = request.nodes.min;
  const auto most = static_cast<uint32_t>(
      std::min<double>({1.0 * request.nodes.max, partition.max_nodes, 1.0 * site.layout.size()}));
  demand.wanted_nodes = demand.max_nodes = std::max(demand.min_nodes, most);
  demand.least_cores = std::max(1U, share.cores);
  demand.gpus = share.gpus;
  demand.gpu_type = MeasureNamed("gres/gpu:" + asked.gpu_type, site.rules.gpu_types);
  demand.all_memory = Attribute(request, "mem") == "0" ||
                      (!demand.whole_nodes && site.rules.counts_memory && !asked.names_memory());
  if (demand.whole_nodes || asked.memory_per_node > 0) {
    demand.memory_per_node = static_cast<int64_t>(share.memory);
  } else {
    demand.memory_per_core = static_cast<int64_t>(asked.memory_per_core);
  }
  if (demand.whole_nodes) return demand;
  if (!eligibility->equal_shares && asked.num_cores > 0) SetTotals(request, machine, demand);
  AddCoresForMemoryAndGpus(request, site.layout, demand);
  return demand;
}

// As it has asked. Until it runs, Slurm does not count the further cores of whole nodes.
Amounts LeastAmountsOf(const Demand& demand, const Layout& layout) {
  const int64_t cores = std::max(demand.total_cores, demand.least_cores * demand.min_nodes);
  const double memory =
      static_cast<double>(LeastMemoryPerNode(demand, demand.nodes, layout)) * demand.min_nodes +
      static_cast<double>(demand.memory_per_core) * static_cast<double>(cores);
  Amounts amounts{static_cast<double>(cores), memory / kMegabyte, 1.0 * demand.min_nodes,
                  static_cast<double>(demand.gpus) * demand.min_nodes};
  if (demand.gpu_type) amounts[*demand.gpu_type] = amounts[kGpus];
  amounts[kRunningJobs] = 1;
  return amounts;
}

double LikelyCpusOf(const Demand& demand, const Site& site) {
  Offers offers;
  bool is_rounded = demand.whole_nodes;
  demand.nodes.ForEach([&](uint32_t index) {
    const Node& node = site.layout.nodes[index];
    is_rounded |= node.unit > 1;
    if (const int64_t cores = demand.OfferOf(node, node.capacity); cores > 0)
      offers.push_back({index, cores});
  });
  double cpus = 0;
  for (const auto& [node, cores] : is_rounded ? Selector(site).Select(demand, offers) : Offers())
    cpus += static_cast<double>(demand.HeldOn(site.layout.nodes[node], cores).cores);
  return std::max(cpus, demand.least_amounts[kCpus]);
}

bool PassesMemoryLimit(const Demand& demand, const Layout& layout) {
  const int64_t most = demand.partition->sizing.most_memory_per_node;
  const int64_t cores =
      std::max(demand.least_cores, QuotientRoundedUp(demand.total_cores, demand.max_nodes));
  return most > 0 &&
         LeastMemoryPerNode(demand, demand.nodes, layout) + demand.memory_per_core * cores > most;
}

NodeShares SharesOf(const Job& job, const Demand& demand, std::span<const Seat> seats) {
  if (demand.whole_nodes) return {};
  const ResourceRequest& asked = *job.request->resources;
  const Eligibility& eligibility = *job.eligibility;
  const auto size = static_cast<uint32_t>(seats.size());
  const bool splits_gpus = asked.num_gpus > 0 && !eligibility.equal_shares;
  int64_t cores_left = asked.num_cores;
  NodeShares shares;
  for (uint32_t place = 0; place < size; ++place) {
    const Room& held = seats[place].held;
    NodeShare share = eligibility.shares.front().share;
    if (demand.total_cores > 0) {
      // Each later node keeps a core.
      share.cores = static_cast<uint32_t>(std::max<int64_t>(
          1, std::min(held.cores / demand.cores_per_asked_core, cores_left - (size - 1 - place))));
      share.memory = MemoryFor(asked, share.cores);
      cores_left -= share.cores;
    }
    if (eligibility.takes_more_cores) {
      share.cores = static_cast<uint32_t>(held.cores);
      share.memory = static_cast<uint64_t>(held.memory);
    }
    if (splits_gpus) share.gpus = asked.num_gpus / size + (place < asked.num_gpus % size ? 1 : 0);
    if (shares.empty() || shares.back().share != share) shares.push_back({0, share});
    ++shares.back().nodes;
  }
  return shares;
}

}  // namespace batchloop::slurm_model
