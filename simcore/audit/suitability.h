#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <string>
#include <vector>

#include "simcore/audit/resource_rows.h"

namespace batchloop {

// Whether nodes have the partition, the features and the type of GPUs that a job names. What no
// host of the machine states limits no job.
class Suitability {
 public:
  explicit Suitability(std::span<const HostRows> hosts);

  // Empty if the nodes suit the job, and otherwise such as `outside its partition "debug"`.
  std::string FaultOf(const RequestRow& job, const NodeSet& nodes);

 private:
  // All nodes of a job must lie within one of these sets.
  using Choices = std::vector<NodeSet>;

  const Choices& WithFeatures(const std::string& expression);

  std::span<const HostRows> hosts_;
  absl::flat_hash_map<std::string, NodeSet> by_partition_;
  absl::flat_hash_map<std::string, NodeSet> by_gpu_type_;
  absl::flat_hash_map<std::string, Choices> by_expression_;
  bool states_features_ = false;
};

}  // namespace batchloop
