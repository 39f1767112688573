#include "simcore/batch/call_clock.h"

#include <algorithm>
#include <cmath>

namespace batchloop {

namespace {

// As in ElastiSim, so that a periodic call is not lost to rounding.
constexpr double kIntervalSlack = 1e-3;

}  // namespace

CallClock::CallClock(const Subscriptions& subscriptions, double origin)
    : subscriptions_(subscriptions), origin_(origin), last_call_(-origin) {
  const double interval = subscriptions.interval;
  if (interval == 0) return;
  SkipTicksUpTo(std::nextafter(origin, -kNever) - origin);
  // The calls before the first submission have nothing to decide, but the last one counts.
  const double stride =
      std::max(1.0, std::ceil((subscriptions.min_interval - kIntervalSlack) / interval));
  last_call_ = std::floor((tick_ - 1) / stride) * stride * interval - origin;
}

void CallClock::Subscribe(const Subscriptions& subscriptions, double now) {
  const bool new_interval = subscriptions.interval != subscriptions_.interval;
  subscriptions_ = subscriptions;
  if (new_interval && subscriptions.interval > 0) SkipTicksUpTo(now);
}

void CallClock::SkipTicksUpTo(double now) {
  tick_ = std::max(1.0, std::floor((origin_ + now) / subscriptions_.interval));
  while (NextTick() <= now) tick_ = std::max(tick_ + 1, std::nextafter(tick_, kNever));
}

double CallClock::NextTick() const {
  return subscriptions_.interval > 0 ? tick_ * subscriptions_.interval - origin_ : kNever;
}

bool CallClock::TakeWakeUp(double now) {
  if (NextWakeUp() > now) return false;
  wake_ups_.erase(wake_ups_.begin(), wake_ups_.upper_bound(now));
  return true;
}

bool CallClock::TakeTick(double now) {
  if (NextTick() > now) return false;
  SkipTicksUpTo(now);
  return true;
}

bool CallClock::MayCall(double now) const { return now >= EarliestCall() - kIntervalSlack; }

}  // namespace batchloop
