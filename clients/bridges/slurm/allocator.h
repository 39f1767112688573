#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "clients/bridges/common/resource_manager.h"
#include "clients/bridges/slurm/site_conf.h"

namespace batchloop {

// Turns what Slurm has given a job into nodes, cores or shares of the simulation, and keeps track
// of which of those are free.
class Allocator {
 public:
  // `hosts` are those of HostsOf.
  Allocator(const SiteConf& conf, const BridgeContext& context, const std::vector<NodeRange>& hosts)
      : conf_(conf),
        machine_(context.machine),
        hosts_(hosts),
        free_(NodeRange{0, context.machine.num_nodes()}) {}

  // All nodes of the hosts in the agent's report of a running job.
  NodeSet NodesOfHostsIn(const nlohmann::json& report) const;

  absl::StatusOr<StartJob> Start(const ManagedJob& job, const nlohmann::json& report);
  // For a suspended job. It changes `nodes` if others now stand for them.
  absl::StatusOr<ResumeJob> Resume(const ManagedJob& job, NodeList& nodes);
  // For a job that is running already.
  void Occupy(const ManagedJob& job) {
    if (job.running->shares.empty()) free_.Remove(NodeSet(job.running->nodes));
  }
  void Occupy(const NodeSet& nodes) { free_.Remove(nodes); }
  void Free(const NodeSet& nodes) { free_.Add(nodes); }

 private:
  uint32_t IdOf(const nlohmann::json& host) const;
  absl::Status Take(const ManagedJob& job, uint32_t host, uint32_t count, const std::string& list,
                    NodeList& nodes);
  NodeShares SharesOf(const ManagedJob& job, const nlohmann::json& report,
                      std::span<const uint32_t> granted) const;

  const SiteConf& conf_;
  const Machine& machine_;
  const std::vector<NodeRange>& hosts_;
  NodeSet free_;  // Jobs with shares take nothing out of it.
};

}  // namespace batchloop
