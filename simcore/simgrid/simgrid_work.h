#pragma once

#include <vector>

#include "simcore/engine/engine.h"
#include "simcore/simgrid/simgrid_network.h"

namespace batchloop {

// Work in the form that SimGrid takes: a parallel task, or an access to the disk of `hosts[0]`.
class SimGridWork final : public PreparedWork {
 public:
  // Each rank of `placement` must be a cohort of its own.
  SimGridWork(const SimGridNetwork& network, const Placement& placement, const Work& work,
              const TrafficFigures& figures);

  // A row is a sender. It is empty if there is no traffic.
  std::vector<double> Matrix() const;

  std::vector<simgrid::s4u::Host*> hosts;
  std::vector<HostId> ids;  // of those hosts
  std::vector<double> flops;
  std::vector<double> bytes;
  std::vector<Messages> messages;  // in place of `bytes`, since a collective keeps many rounds
  std::optional<DiskWork> disk_access;
  BurstBuffer disk;
};

}  // namespace batchloop
