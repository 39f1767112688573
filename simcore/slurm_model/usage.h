#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "simcore/slurm_model/rules.h"

namespace batchloop::slurm_model {

// What the jobs of an association or a QOS hold and have used.
struct Counter {
  Amounts present{};
  Amounts held_until{};  // the sum of each amount times the end of its job
  // Slurm counts a node once, however many of the jobs share it. Kept only where a limit needs it.
  bool counts_nodes = false;
  absl::flat_hash_map<uint32_t, uint32_t> jobs_on_node;

  // Usage, in amounts times seconds. Read it only after UsageClock::Settle().
  Amounts used{};    // up to the last calculation
  Amounts recent{};  // since then
  Amounts rate{};
  double settled_at = 0;
  bool decays = true;
};

// Slurm adds up usage, lets it decay and works out priorities once in each PriorityCalcPeriod. A
// counter catches up with any number of those calculations at once, when it is needed.
class UsageClock {
 public:
  UsageClock(const PriorityRules& rules, double boot);

  void AdvanceTo(double now);
  double now() const { return now_; }
  double last_calculation() const { return calculated_at_; }
  double next_calculation() const { return calculated_at_ + rules_.period; }
  // Whether usage ever falls.
  bool forgets() const { return rules_.half_life > 0 || rules_.reset != ResetPeriod::kNone; }
  // What is left of usage that is so old.
  double LeftAfter(double seconds) const;

  void Settle(Counter& counter) const;

 private:
  double CalculationBefore(double time) const;

  const PriorityRules& rules_;
  double boot_;
  double left_after_period_;
  double now_;
  double calculated_at_;
  double reset_at_ = -kNever;
};

}  // namespace batchloop::slurm_model
