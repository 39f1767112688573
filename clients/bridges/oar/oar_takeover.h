#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "clients/bridges/oar/oar_resources.h"

namespace batchloop {

// Gives OAR's resources to the jobs that hold shares of hosts when the run begins. Each gets the
// cores that carry its memory and GPUs. Another scheduler has placed those jobs, so a host may have
// too few cores for that. Its jobs then overlap, and are laid out again when one of them ends.
class TakenOverShares {
 public:
  explicit TakenOverShares(const OarResources& resources) : resources_(resources) {}

  // `id` is OAR's.
  void Add(int64_t id, const NodeList& hosts, const NodeShares& shares);
  void Remove(int64_t id);

  // For the agent: each job's new resources on each host that has changed since the last call.
  nlohmann::json TakeChanges();

 private:
  void LayOut(uint32_t host, nlohmann::json& changes);

  const OarResources& resources_;
  std::map<uint32_t, std::map<int64_t, NodeShare>> shares_;  // by host and job
  std::map<int64_t, std::vector<uint32_t>> hosts_;           // by job
  std::set<uint32_t> changed_;
  std::set<uint32_t> overfull_;
};

}  // namespace batchloop
