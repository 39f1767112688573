#pragma once

#include "simcore/slurm_model/rules.h"

namespace batchloop::slurm_model {

// When slurmctld runs its two schedulers. Its timers look once a second, so an event takes effect
// at a whole second. Passes that would change nothing need no wake-up: the clock catches up with
// them.
class PassClock {
 public:
  struct Due {
    bool main = false;
    bool whole_queue =
        false;  // The main pass is the periodic one, which has no limit on its depth.
    bool backfill = false;
  };

  PassClock(const PassRules& rules, double boot)
      : rules_(rules), last_main_(boot), last_periodic_(boot), last_backfill_(boot) {}

  // A submission, an end or a change of nodes asks for a main pass.
  void RequestMain(double now);
  // Backfilling pauses while nothing changes and no job waits.
  void NoteChange(double now);

  double NextMain() const;
  double NextBackfill() const;
  // Moves past the passes up to `time`, and tells which kinds there were.
  Due AdvanceTo(double time, bool jobs_wait);

 private:
  double NextRequested() const;

  const PassRules& rules_;
  double last_main_;
  double last_periodic_;
  double requested_at_ = kNever;
  double last_backfill_;
  double changed_at_ = kNever;  // first, since the last backfill pass
  double last_change_ = -kNever;
};

}  // namespace batchloop::slurm_model
