#include "simcore/slurm_model/pass_clock.h"

#include <algorithm>
#include <cmath>

namespace batchloop::slurm_model {

namespace {

double LastMultiple(double from, double interval, double until) {
  return from + std::floor((until - from) / interval) * interval;
}

}  // namespace

void PassClock::RequestMain(double now) {
  requested_at_ = std::min(requested_at_, now);
  NoteChange(now);
}

void PassClock::NoteChange(double now) {
  changed_at_ = std::min(changed_at_, now);
  last_change_ = now;
}

double PassClock::NextRequested() const {
  return std::max(std::ceil(requested_at_), last_main_ + rules_.main_delay);
}

double PassClock::NextMain() const {
  return std::min(NextRequested(), last_periodic_ + rules_.main_interval);
}

double PassClock::NextBackfill() const {
  return std::max(std::ceil(changed_at_), last_backfill_ + rules_.backfill_interval);
}

PassClock::Due PassClock::AdvanceTo(double time, bool jobs_wait) {
  Due due{NextMain() <= time, last_periodic_ + rules_.main_interval <= time,
          NextBackfill() <= time};
  if (due.main) {
    last_main_ = NextMain();
    requested_at_ = kNever;
  }
  if (due.whole_queue)
    last_main_ = last_periodic_ = LastMultiple(last_periodic_, rules_.main_interval, time);
  while (NextBackfill() <= time) {
    last_backfill_ = NextBackfill();
    if (jobs_wait) last_backfill_ = LastMultiple(last_backfill_, rules_.backfill_interval, time);
    // Slurm compares whole seconds, so a change in the second of a pass asks for the next one too.
    changed_at_ = jobs_wait || last_change_ >= last_backfill_ ? last_backfill_ : kNever;
  }
  return due;
}

}  // namespace batchloop::slurm_model
