#pragma once

#include <cstdint>
#include <vector>

#include "simcore/batch/batch_state.h"

namespace batchloop {

// Adds up the energy of the nodes, and gives each job that of what it holds: whole nodes, or the
// cores and GPUs of its shares. On oversubscribed nodes, jobs pay equal parts. Where the nodes are
// cores, a host draws what it would as one node.
class EnergyMeter {
 public:
  // All loads have been constant since the last call. It counts from the first submission.
  void MeterUntil(double end, BatchState& state);
  // Of all nodes, in the last period.
  double watts() const { return watts_; }
  double metered_until() const { return metered_until_; }

 private:
  // Brings the draw of a job that holds cores up to date. `time` lies within the period.
  void Update(double time, BatchState& state, Attempt& attempt);
  void MeasureLoad(double time, BatchState& state);
  Draw DrawByLoad(const BatchState& state, const Attempt& attempt) const;
  Draw MeasuredDrawOfShares(double time, const BatchState& state, const Attempt& attempt);
  // Returns the watts that it has charged.
  double ChargeForIdleCores(double seconds, BatchState& state);

  double metered_until_ = 0;
  double watts_ = 0;
  uint64_t version_ = 0;  // of the MachineState for which `idle_watts_` holds
  double idle_watts_ = 0;

  // Scratch. Each of the first two is measured once in a period, and only if a job needs it.
  Load load_;
  BusyCoresOfJobs busy_cores_;
  bool has_load_ = false;
  bool has_busy_cores_ = false;
  std::vector<double> busy_cores_of_host_;
};

}  // namespace batchloop
