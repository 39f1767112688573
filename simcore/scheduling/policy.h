#pragma once

#include <optional>

#include "simcore/model/scheduler.h"
#include "simcore/scheduling/cap_keeper.h"
#include "simcore/scheduling/cluster_view.h"
#include "simcore/scheduling/deferral.h"
#include "simcore/scheduling/preemption.h"
#include "simcore/scheduling/shrinking.h"

namespace batchloop {

// The base of the built-in policies, which act on a ClusterView.
class Policy : public Scheduler, protected PreemptionRules {
 public:
  // These three come before Begin().
  void Configure(const ViewOptions& options) { options_ = options; }
  void set_grid_options(const GridOptions& options) { grid_options_ = options; }
  void set_preemption(Preemption preemption) { preemption_ = preemption; }
  Preemption preemption() const { return preemption_; }

  // Whether it can defer jobs, keep them small, and keep to a cap by their draw. For the last, it
  // must start and grow jobs only as far as the view's Fits(), FreeFor() and RoomToGrow() allow.
  virtual bool takes_queue_from_view() const { return true; }
  virtual bool regrows_jobs() const { return false; }
  virtual bool keeps_power_cap() const { return true; }

  absl::Status Suits(const SimulationInfo& info) const override;
  void NoteDecisionTime(double seconds) final { options_.decision_seconds = seconds; }
  void Begin(const SimulationInfo& info, std::vector<Decision>& decisions) final;
  void Decide(const StepReply& reply, std::vector<Decision>& decisions) final;
  std::vector<std::string> TakeWarnings() override;

 protected:
  virtual bool resizes_at_points() const { return false; }
  // Called once. It may ask for more in `subscriptions`.
  virtual void Prepare(const SimulationInfo& /*info*/, Subscriptions& /*subscriptions*/) {}
  virtual void Schedule(const StepReply& reply, ClusterView& view) = 0;

 private:
  ViewOptions options_;
  Preemption preemption_ = Preemption::kNone;
  GridOptions grid_options_;
  std::optional<ClusterView> view_;
  std::optional<CapKeeper> cap_keeper_;
  std::optional<Deferral> deferral_;
  std::optional<Shrinking> shrinking_;
  bool has_warned_ = false;
};

// Starts the job if it fits, with as much as it can use.
bool StartIfItFits(JobIndex job, ClusterView& view);
// The same for the head of the queue, as long as it fits.
void StartInOrder(ClusterView& view);

// Grants a request that shrinks, or whose whole increase is free.
void GrantIfPossible(const ResizeRequested& request, ClusterView& view);

// Calls `start` between the answers to a reply's requests. Shrinking comes first, so that a start
// can use what it frees; growing comes last, so that it cannot overtake the queue.
void AmidRequests(const StepReply& reply, ClusterView& view,
                  absl::FunctionRef<void(ClusterView&)> start);

}  // namespace batchloop
