#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "clients/bridges/slurm/controller.h"
#include "clients/bridges/slurm/timed_calls.h"

namespace batchloop {

// Makes reservations in Slurm for those of the simulation, and for its maintenance windows.
class SlurmReservations {
 public:
  // `hosts` are those of HostsOf.
  SlurmReservations(Controller& controller, const BridgeContext& context,
                    const std::vector<NodeRange>& hosts, TimedCalls& agenda)
      : controller_(controller),
        context_(context),
        info_(context.simulation.info()),
        hosts_(hosts),
        agenda_(agenda) {}

  // At the start of the run.
  absl::Status MakeAll();

  // Keeps all jobs off the hosts of a job that runs and that Slurm does not know, until it ends.
  absl::Status StandInFor(const ManagedJob& job);
  // Returns the nodes that this has kept for the job, if any.
  absl::StatusOr<NodeSet> NoteEnd(JobIndex job);

  // Slurm plans with a job's time limit, and the simulation with its walltime, which can be longer.
  // A reservation that the simulation would hold against the job is left to Slurm alone.
  void MakeWayFor(const JobRequest& request, const NodeList& nodes, double now,
                  std::vector<Decision>& decisions);

 private:
  absl::Status Make(const AdvanceReservation& reservation);
  absl::Status MakeNextWindow(double now);
  nlohmann::json CallFor(const std::string& name, const NodeSet& nodes, double start, double end,
                         double now) const;

  Controller& controller_;
  const BridgeContext& context_;
  const SimulationInfo& info_;
  const std::vector<NodeRange>& hosts_;
  TimedCalls& agenda_;
  size_t next_window_ = 0;
  std::vector<const AdvanceReservation*> in_simulation_;
  std::map<JobIndex, NodeSet> stood_in_for_;
};

}  // namespace batchloop
