#pragma once

#include "simcore/batch/active_jobs.h"
#include "simcore/history/history.h"
#include "simcore/resources/machine_state.h"
#include "simcore/resources/node_ledger.h"

namespace batchloop {

// Adds up the energy of the nodes, and gives each job that of the nodes it holds. Where jobs share
// a node, they pay equal parts. Where the nodes are cores, a host draws what it would as one node.
class EnergyMeter {
 public:
  struct Subject {
    const Machine& machine;
    const MachineState& state;
    const Engine& engine;
    const MemorySharing& memory;
    const NodeLedger& ledger;
    ActiveJobs& jobs;
  };

  // All loads have been constant since the last call. It counts from the first submission.
  void MeterUntil(double end, const Subject& subject, History& history);
  // Of all nodes, in the last period.
  double watts() const { return watts_; }

 private:
  void MeasureLoad(double time, const Subject& subject, const History& history);
  Draw DrawByLoad(const Subject& subject, const ActiveJob& job) const;
  // Returns the watts that it has charged.
  double ChargeForIdleCores(double seconds, const Subject& subject, History& history);

  double metered_until_ = 0;
  double watts_ = 0;
  uint64_t version_ = 0;  // of the state for which the next holds
  double idle_watts_ = 0;

  // Scratch.
  Load load_;
  std::vector<double> busy_cores_of_host_;
};

}  // namespace batchloop
