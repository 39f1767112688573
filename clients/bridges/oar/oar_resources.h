#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "clients/bridges/common/resource_manager.h"

namespace batchloop {

// OAR counts only its resources. One stands for a node, or for a core where cores or shares are
// allocated. The memory and the GPUs of a host go with its cores, in equal parts.
class OarResources {
 public:
  OarResources(const Machine& machine, Allocate allocate);

  uint64_t size() const { return size_; }
  const std::vector<NodeRange>& hosts() const { return hosts_; }
  // For the agent: each host's number of resources, and their properties.
  nlohmann::json Describe() const;

  // For the agent: the ways in which the job can run, of which OAR picks the one that ends first.
  // There are none if no host suits it. `manager` is told if it holds more than it asks for.
  nlohmann::json ChoicesFor(const ManagedJob& job, ResourceManager& manager) const;

  // `resources` are the ids that OAR has given the job, in rising order.
  StartJob StartOf(const ManagedJob& job, const std::vector<uint32_t>& resources) const;

 private:
  // The choices with just `asked.hosts.min` hosts, where cores are allocated.
  nlohmann::json ChoicesOn(const HostRequest& asked, const ManagedJob& job,
                           ResourceManager& manager) const;
  // A condition in SQL, or nothing for all nodes.
  std::string Among(const NodeSet& nodes) const;
  uint32_t HostOf(uint32_t resource) const;

  const Machine& machine_;
  bool shares_;
  std::vector<NodeRange> hosts_;
  std::vector<uint64_t> ends_;  // for each host, the id of its last resource; ids count from 1
  uint64_t size_ = 0;
};

}  // namespace batchloop
