#pragma once

#include <string>
#include <vector>

#include "clients/bridges/common/peer.h"

namespace batchloop {

// The machine as a Batsim scheduler knows it: storage hosts have the ids after the nodes', and each
// request for a power state is answered once, when its last node is there.
class BatsimMachine {
 public:
  explicit BatsimMachine(const Machine& machine);

  // Its part of SIMULATION_BEGINS.
  Json Describe() const;

  // Such as "0-3 7".
  absl::StatusOr<NodeSet> ReadNodes(const std::string& text) const;
  absl::StatusOr<Named<std::string>> ReadStorageMapping(const Json& mapping) const;

  void NoteRequest(const NodeSet& nodes, uint32_t state);
  void NoteChange(const PowerChanged& change);
  std::vector<PowerChanged> TakeFulfilledRequests();
  bool has_open_requests() const { return !requests_.empty(); }

 private:
  struct Request {
    PowerChanged asked;
    NodeSet awaited;
  };

  // Those of `nodes` for which that is a sleep.
  NodeSet Sleepers(const NodeSet& nodes, uint32_t state) const;

  const Machine& machine_;
  std::vector<std::string> storage_;
  NodeSet computing_;
  std::map<uint32_t, NodeSet> asleep_;  // by state
  std::vector<Request> requests_;
};

}  // namespace batchloop
