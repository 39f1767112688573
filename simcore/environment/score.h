#pragma once

#include <span>
#include <vector>

#include "simcore/environment/options.h"
#include "simcore/local/local_simulation.h"

namespace batchloop {

// The objective so far, with higher as better. A reward is its change, so those of an episode add
// up to the figure in its summary.
class Score {
 public:
  Score() = default;
  Score(Objective objective, const SimulationInfo& info)
      : objective_(objective), num_jobs_(info.num_jobs), now_(info.start_time) {}

  void NoteStarts(std::span<const Decision> decisions);
  void NoteReply(const StepReply& reply, const LocalSimulation& simulation);

  double SoFar(const LocalSimulation& simulation) const;
  double AtEnd(const Summary& summary) const;

 private:
  // A waiting job is charged by its walltime, and the difference is settled when it ends.
  struct Account {
    double rate = 0;
    double since = kNever;  // if it waits
    double charged = 0;
  };

  void Wait(JobIndex job);
  void StopWaiting(JobIndex job);

  Objective objective_ = Objective::kSlowdown;
  uint64_t num_jobs_ = 0;
  double now_ = 0;
  double rate_ = 0;
  double cost_ = 0;
  std::vector<Account> accounts_;
};

}  // namespace batchloop
