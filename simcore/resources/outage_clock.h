#pragma once

#include <algorithm>
#include <memory>
#include <tuple>
#include <vector>

#include "simcore/machine/machine.h"
#include "simcore/model/scenario.h"

namespace batchloop {

// Which nodes are out of service, by the scenario's list and by its model of failures. Its times
// count from `origin`.
class OutageClock {
 public:
  // Both must outlive it.
  OutageClock(const Scenario& scenario, const Machine& machine, uint64_t seed, double origin);

  const NodeSet& down() const { return down_; }
  const NodeSet& drained() const { return drained_; }  // and not down
  const NodeSet& gone() const { return gone_; }        // down or drained from now on, for ever
  // Those of the drained nodes that are switched off whenever no job holds them.
  const NodeSet& switched_off() const { return switched_off_; }

  // The next listed outage, or the next repair.
  double NextDue() const { return next_due_; }
  // A random failure happens only if the clock stops at its time.
  double NextRandomFailure() const { return random_.start; }

  // An endless series always has a next outage, so a run that has stalled would never run out of
  // events. This tells whether the scheduler has seen many rounds of them since `idle_since`, and
  // nothing else will come.
  bool OnlyRepeats(double idle_since, double now) const {
    return now > std::max(idle_since, repetition_.from) + repetition_.patience;
  }

  // Returns whether an outage has begun or ended.
  bool MoveTo(double now);

 private:
  Outage FirstRandomFailureAfter(double time) const;
  void FindLosses();
  void BeginOccurrences(double now);
  NodeSet LostBy(double time) const;

  const Scenario* scenario_;
  const Machine* machine_;
  uint64_t seed_;
  double origin_;
  size_t next_listed_ = 0;
  // For each series: the start and the number of its next occurrence, and its
  // index. It is a heap with the earliest on top.
  std::vector<std::tuple<double, double, size_t>> next_occurrences_;
  Repetition repetition_;
  Outage random_{.start = kNever};
  std::vector<Outage> active_;
  double next_due_ = 0;
  NodeSet down_;
  NodeSet drained_;
  NodeSet switched_off_;
  NodeSet gone_;
  // Times from which the list keeps nodes out of service for ever, the latest first. Those that
  // have come are in `gone_` instead.
  std::vector<std::pair<double, NodeSet>> losses_;
};

}  // namespace batchloop
