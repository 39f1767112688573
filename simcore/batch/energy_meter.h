#pragma once

#include <cstdint>
#include <vector>

#include "simcore/batch/batch_state.h"

namespace batchloop {

// Adds up the energy of the nodes, and gives each job that of the nodes it holds. Where jobs share
// a node, they pay equal parts. Where the nodes are cores, a host draws what it would as one node.
class EnergyMeter {
 public:
  // All loads have been constant since the last call. It counts from the first submission.
  void MeterUntil(double end, BatchState& state);
  // Of all nodes, in the last period.
  double watts() const { return watts_; }

 private:
  void MeasureLoad(double time, BatchState& state);
  Draw DrawByLoad(const BatchState& state, const Attempt& attempt) const;
  // Returns the watts that it has charged.
  double ChargeForIdleCores(double seconds, BatchState& state);

  double metered_until_ = 0;
  double watts_ = 0;
  uint64_t version_ = 0;  // of the MachineState for which `idle_watts_` holds
  double idle_watts_ = 0;

  // Scratch.
  Load load_;
  std::vector<double> busy_cores_of_host_;
};

}  // namespace batchloop
