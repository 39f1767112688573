#pragma once

#include <string>
#include <utility>

#include "simcore/formats/workloads/resource_pool.h"
#include "simcore/model/job.h"

namespace batchloop {

// All of a request that decides what it means on a machine, except for its time limit.
struct RequestKey {
  explicit RequestKey(const JobRequest& request)
      : resources(request.resources),
        partition(request.partition),
        nodes(request.nodes),
        gpus_per_node(request.gpus_per_node),
        preferred_nodes(request.preferred_nodes),
        type(request.type) {}

  void ApplyTo(JobRequest& request) const {
    request.resources = resources;
    request.partition = partition;
    request.nodes = nodes;
    request.gpus_per_node = gpus_per_node;
    request.preferred_nodes = preferred_nodes;
  }

  bool operator==(const RequestKey&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const RequestKey& key) {
    return Hash::combine(std::move(hash), ResourcePool::HashOf(*key.resources), key.partition,
                         key.nodes.min, key.nodes.max, key.gpus_per_node.min, key.gpus_per_node.max,
                         key.preferred_nodes);
  }

  SharedValue<ResourceRequest> resources;
  std::string partition;
  CountRange nodes;
  CountRange gpus_per_node;
  uint32_t preferred_nodes;
  JobType type;
};

// A cache by such keys starts anew at this size, so that it stays small where all requests differ.
inline constexpr size_t kMaxCachedRequests = 100'000;

}  // namespace batchloop
