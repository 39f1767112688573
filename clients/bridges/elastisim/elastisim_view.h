#pragma once

#include <map>
#include <set>
#include <vector>

#include "clients/bridges/common/peer.h"

namespace batchloop {

// Jobs and nodes as an ElastiSim scheduler knows them. It gets only those that have changed.
class ElastiSimView {
 public:
  // ElastiSim's numbers.
  enum class State : uint8_t {
    kPending = 1,
    kRunning = 4,
    kPendingReconfiguration = 5,
    kInReconfiguration = 6,
    kCompleted = 7,
    kKilled = 8
  };

  struct Entry {
    JobIndex index{};
    std::shared_ptr<const JobRequest> request;
    State state = State::kPending;
    double start = -1;
    double end = -1;
    NodeList held;
    NodeList assigned;
    uint32_t gpus_per_node = 0;
    double total_phases = 1;
    double progress = 0;
    Json runtime_arguments;

    bool ended() const { return state >= State::kCompleted; }
  };

  explicit ElastiSimView(const Machine& machine);

  // Ids count from 0 in the order of these calls.
  uint32_t Add(Entry job);
  size_t num_jobs() const { return jobs_.size(); }
  const Entry& operator[](uint32_t id) const { return jobs_[id]; }
  // Its nodes change only through Place.
  Entry& Change(uint32_t id);
  void Place(uint32_t id, NodeList held, NodeList assigned);
  void SetOffline(const NodeSet& nodes, bool offline);

  // Sets "jobs" and "nodes".
  void MoveChangesTo(Json& message);

 private:
  struct Node {
    std::vector<uint32_t> holders;
    uint32_t reservations = 0;
    bool offline = false;
  };

  Json DescribeNode(uint32_t id) const;
  Json DescribeJob(uint32_t id) const;

  const Machine& machine_;
  std::vector<Entry> jobs_;
  std::vector<Node> nodes_;
  std::set<uint32_t> changed_jobs_;
  NodeSet changed_nodes_;
};

}  // namespace batchloop
