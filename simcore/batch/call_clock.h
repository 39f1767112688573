#pragma once

#include "absl/container/btree_set.h"
#include "simcore/model/events.h"

namespace batchloop {

// When the scheduler is to be called for time's sake, and when it may be called at all. Its times
// count from `origin`.
class CallClock {
 public:
  CallClock(const Subscriptions& subscriptions, double origin);

  const Subscriptions& subscriptions() const { return subscriptions_; }
  void Subscribe(const Subscriptions& subscriptions, double now);
  void WakeAt(double time) { wake_ups_.insert(time); }

  double NextWakeUp() const { return wake_ups_.empty() ? kNever : *wake_ups_.begin(); }
  double NextTick() const;
  // These return whether one was due.
  bool TakeWakeUp(double now);
  bool TakeTick(double now);

  bool MayCall(double now) const;
  double EarliestCall() const { return last_call_ + subscriptions_.min_interval; }
  void NoteCall(double now) { last_call_ = now; }

 private:
  void SkipTicksUpTo(double now);

  Subscriptions subscriptions_;
  double origin_;
  double tick_ = 1;  // the next one falls at this multiple of the interval
  double last_call_;
  absl::btree_set<double> wake_ups_;
};

}  // namespace batchloop
