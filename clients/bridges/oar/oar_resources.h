#pragma once

#include <nlohmann/json.hpp>
#include <vector>

#include "clients/bridges/common/resource_manager.h"
#include "clients/bridges/oar/oar_host.h"

namespace batchloop {

// The first and the last of some consecutive resources, by OAR's ids, which count from 1.
using OarSpan = std::pair<uint64_t, uint64_t>;

// OAR counts only its resources. One stands for a node, or for a core where cores or shares are
// allocated. The memory and the GPUs of a host then go with its cores, as OarHost describes.
class OarResources {
 public:
  OarResources(const Machine& machine, Allocate allocate);

  uint64_t size() const { return size_; }
  const std::vector<NodeRange>& hosts() const { return hosts_; }
  OarHost HostAt(uint32_t host) const;
  OarSpan SpanOfHost(uint32_t host) const;
  std::vector<OarSpan> SpansOf(const NodeSet& nodes) const;
  // With shares, the last cores of each host, since the jobs that run already have the first.
  std::vector<OarSpan> SpansOf(const AdvanceReservation& reservation) const;
  // For the agent: each host's number of resources, and their properties.
  nlohmann::json Describe() const;

  struct Choices {
    nlohmann::json list = nlohmann::json::array();  // for the agent; empty if no host suits the job
    bool holds_more = false;                        // than the job has asked for, in the least one
  };
  // The ways in which the job can run at this size, of which OAR picks the one that ends first.
  Choices ChoicesFor(const ManagedJob& job, uint32_t size) const;

  // `resources` are the ids that OAR has given the job for that size, in rising order.
  StartJob StartOf(const ManagedJob& job, uint32_t size,
                   const std::vector<uint32_t>& resources) const;

 private:
  HostRequest RequestAt(const ManagedJob& job, uint32_t size) const;
  // The choices with just `asked.hosts.min` hosts, unless the job may take any cores.
  Choices ChoicesOn(const HostRequest& asked, const NodeSet& eligible) const;
  // A condition in SQL, or nothing for all nodes.
  std::string Among(const NodeSet& nodes) const;
  std::string NameOfHost(uint32_t host) const;
  uint32_t HostOf(uint32_t resource) const;

  const Machine& machine_;
  Allocate allocate_;
  std::vector<NodeRange> hosts_;
  std::vector<uint64_t> ends_;  // for each host, the id of its last resource
  uint64_t size_ = 0;
};

}  // namespace batchloop
