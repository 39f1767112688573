#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "simcore/execution/program.h"
#include "simcore/execution/timers.h"

namespace batchloop {

// Adds up what one run of an application makes of the network, over all of its programs. The first
// cohort of a team stands for the whole team.
class TrafficTally {
 public:
  // `before` is the program that has run so far, or null.
  void ChangeProgram(const Program* before, const Program& after) {
    if (before != nullptr) other_ = Total(*before);
    counts_.assign(after.uses.size(), 0);
  }

  // The cohort has gone `times` through the traffic that the program's `use` describes.
  void Count(const Program& program, uint32_t cohort, TeamId team, uint32_t use, uint64_t times) {
    if (use != kNoUse && IsFirst(program, cohort, team)) counts_[use] += static_cast<double>(times);
  }

  // A team's traffic begins and ends. If the engine times it, the program cannot know its seconds.
  void BeginTraffic(double now, bool timed_by_engine) {
    timed_since_ = timed_by_engine ? now : kNever;
  }
  void EndTraffic(const Program& program, uint32_t cohort, const Op& wait, double now) {
    Count(program, cohort, wait.team, wait.use, 1);
    if (timed_since_ != kNever && IsFirst(program, cohort, wait.team))
      AddSeconds(now - std::exchange(timed_since_, kNever));
  }
  void Shift(TimeShift shift) { timed_since_ = shift(timed_since_); }
  void AddSeconds(double seconds) { other_.seconds += seconds; }

  // Of the traffic that has ended. `program` is the present one.
  NetworkUse Total(const Program& program) const {
    NetworkUse total = other_;
    for (size_t use = 0; use < counts_.size(); ++use) {
      if (counts_[use] > 0) total.Add(program.uses[use], counts_[use]);
    }
    return total;
  }

 private:
  static bool IsFirst(const Program& program, uint32_t cohort, TeamId team) {
    return cohort == program.placement->team(team).cohorts.front();
  }

  // Counts, not sums, so that the length of a skip changes no bit of the total.
  std::vector<double> counts_;
  NetworkUse other_;  // that of earlier programs, and the seconds that the engine has timed
  double timed_since_ = kNever;
};

}  // namespace batchloop
