#include "clients/bridges/common/host_request.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "clients/bridges/common/bridge.h"
#include "simcore/base/divide_up.h"
#include "simcore/model/request_fit.h"

namespace batchloop {

namespace {

uint64_t MemoryWith(const HostRequest& asked, uint32_t cores) {
  return MemoryFor(
      {.memory_per_node = asked.memory_per_host, .memory_per_core = asked.memory_per_core}, cores);
}

void TakeMemory(const ResourceRequest& resources, HostRequest& asked) {
  asked.memory_per_host = resources.memory_per_node;
  if (resources.memory_per_node == 0) asked.memory_per_core = resources.memory_per_core;
}

// Of the kind of host that holds the most of the job. It is 1 if no host has what the job asks for.
uint32_t FewestHosts(const HostRequest& asked, const Eligibility* eligibility,
                     const MachineInfo& machine) {
  uint32_t fewest = UINT32_MAX;
  for (const NodeGroup& group : machine.groups) {
    const uint64_t memory = group.host_memory > 0 ? group.host_memory : kUnlimitedMemory;
    const auto cores = static_cast<uint32_t>(std::min<uint64_t>(
        group.nodes_per_host, memory / std::max<uint64_t>(1, asked.memory_per_core)));
    if (cores == 0 || memory < asked.memory_per_host || (asked.gpus > 0 && group.host_gpus == 0) ||
        (eligibility != nullptr && !eligibility->nodes.Overlaps(group.nodes)))
      continue;
    fewest = std::min(fewest, std::max(DivideUp(asked.cores, cores),
                                       DivideUp(asked.gpus, std::max(1U, group.host_gpus))));
  }
  return fewest == UINT32_MAX ? 1 : fewest;
}

// Each host keeps one core, and the others are cut in proportion until `total` are left.
std::vector<uint32_t> CutTo(uint32_t total, std::span<const uint32_t> granted) {
  std::vector<uint32_t> cores(granted.begin(), granted.end());
  const uint64_t sum = std::accumulate(cores.begin(), cores.end(), uint64_t{0});
  if (sum <= total || total < cores.size()) return cores;
  uint64_t spare = sum - cores.size();
  uint64_t wanted = total - cores.size();
  for (uint32_t& count : cores) {
    const uint64_t own = count - 1;
    const uint64_t kept = own == 0 ? 0 : (own * wanted + spare - 1) / spare;
    spare -= own;
    wanted -= kept;
    count = static_cast<uint32_t>(kept) + 1;
  }
  return cores;
}

const std::string& OrAttribute(std::string ResourceRequest::*member, const JobRequest& request,
                               const char* key) {
  const std::string& own = (*request.resources).*member;
  const std::string* attribute = own.empty() ? FindOrNull(request.attributes, key) : nullptr;
  return attribute != nullptr ? *attribute : own;
}

}  // namespace

NodeShare HostRequest::EvenShare() const {
  const uint32_t each =
      cores_per_host > 0 ? cores_per_host : DivideUp(cores, std::max(1U, hosts.min));
  return {each, gpus_per_host, MemoryWith(*this, each)};
}

HostRequest RequestForWholeNodes(const JobRequest& request) {
  const NodeShare each = SharesAsked(request, request.nodes.min, 0).front().share;
  return {.hosts = request.nodes,
          .exclusive = true,
          .cores_per_host = each.cores,
          .gpus_per_host = each.gpus,
          .memory_per_host = each.memory};
}

HostRequest RequestForCores(const JobRequest& request, const Eligibility* eligibility,
                            const MachineInfo& machine) {
  const ResourceRequest& resources = *request.resources;
  HostRequest asked{
      .unit = Allocate::kCores, .exclusive = resources.exclusive, .cores = RigidSizeOf(request)};
  TakeMemory(resources, asked);
  const auto has_gpus = [](const NodeGroup& group) { return group.host_gpus > 0; };
  if (std::any_of(machine.groups.begin(), machine.groups.end(), has_gpus))
    asked.gpus = resources.num_gpus;
  const uint32_t fewest = FewestHosts(asked, eligibility, machine);
  asked.hosts.min = asked.hosts.max = std::min(asked.cores, std::max(fewest, resources.num_hosts));
  asked.gpus_per_host = DivideUp(asked.gpus, std::max(1U, asked.hosts.min));
  // Each further host would cost it more GPUs than its total.
  asked.spreads = asked.gpus == 0 && (resources.spreads || resources.num_hosts < fewest);
  // Slurm would count the memory for every core of the host, used or not.
  if (asked.exclusive && asked.memory_per_core > 0) {
    asked.memory_per_host = asked.EvenShare().memory;
    asked.memory_per_core = 0;
  }
  return asked;
}

HostRequest RequestForShares(const JobRequest& request, const NodeShare& largest_share,
                             bool has_application) {
  const ResourceRequest& resources = *request.resources;
  HostRequest asked{
      .unit = Allocate::kShares, .hosts = request.nodes, .gpus_per_host = largest_share.gpus};
  // An application has the same share of each node.
  if (!has_application) {
    asked.cores = resources.num_cores;
    asked.gpus = resources.num_gpus;
    asked.spreads = resources.spreads && asked.cores > 0 && asked.gpus == 0;
  }
  if (asked.cores == 0) asked.cores_per_host = largest_share.cores;
  TakeMemory(resources, asked);
  return asked;
}

NodeShares SharesWithin(const HostRequest& asked, std::span<const uint32_t> granted) {
  const auto hosts = static_cast<uint32_t>(granted.size());
  const std::vector<uint32_t> cores = asked.cores_per_host > 0
                                          ? std::vector<uint32_t>(hosts, asked.cores_per_host)
                                          : CutTo(asked.cores, granted);
  NodeShares shares;
  for (uint32_t host = 0; host < hosts; ++host) {
    const uint32_t gpus = asked.gpus > 0 ? asked.gpus / hosts + (host < asked.gpus % hosts ? 1 : 0)
                                         : asked.gpus_per_host;
    const NodeShare share{cores[host], gpus, MemoryWith(asked, cores[host])};
    if (shares.empty() || shares.back().share != share) shares.push_back({0, share});
    ++shares.back().nodes;
  }
  return shares;
}

const std::string& QosOf(const JobRequest& request) {
  return OrAttribute(&ResourceRequest::qos, request, "qos");
}

const std::string& FeaturesOf(const JobRequest& request) {
  return OrAttribute(&ResourceRequest::features, request, "constraint");
}

}  // namespace batchloop
