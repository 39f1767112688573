#include "simcore/scheduling/policy.h"

#include <algorithm>

#include "simcore/model/status.h"

namespace batchloop {

absl::Status Policy::Suits(const SimulationInfo& info) const {
  RETURN_IF_ERROR(PowerManager::Check(options_.power, info.machine));
  RETURN_IF_ERROR(grid_options_.Check(info));
  const TimeSeries cap = grid_options_.CapOf(info.grid);
  if (cap.empty()) return absl::OkStatus();
  if (keeps_power_cap()) return CapKeeper::Check(info, options_.power, cap);
  return BadInput(
      "this policy cannot keep to --power-cap; it takes a constant cap, as the parameter "
      "power-cap=WATTS");
}

void Policy::Begin(const SimulationInfo& info, std::vector<Decision>& decisions) {
  ClusterView& view = view_.emplace(info, options_, decisions);
  Subscriptions wanted = info.subscriptions;
  wanted.file_system_load = false;
  has_warned_ = false;
  cap_keeper_.reset();
  deferral_.reset();
  shrinking_.reset();
  const JobWatts watts(info, options_.power);
  if (grid_options_.defer_seconds > 0) deferral_.emplace(grid_options_, info, watts);
  if (grid_options_.shrink_seconds > 0) shrinking_.emplace(grid_options_, info, watts);
  if (!grid_options_.CapOf(info.grid).empty()) {
    cap_keeper_.emplace(grid_options_, view, watts, options_.decision_seconds);
    wanted.power_draw = wanted.resizes = true;
  }
  // Scheduling points may be a policy's only calls; if they are not, and it resizes nothing, the
  // simulation can skip them.
  const bool called_anyway = wanted.submissions && wanted.job_ends && wanted.min_interval == 0;
  if (called_anyway && !resizes_at_points()) wanted.scheduling_points = false;
  Prepare(info, wanted);
  if (wanted != info.subscriptions) decisions.emplace_back(Subscribe{wanted});
}

void Policy::Decide(const StepReply& reply, std::vector<Decision>& decisions) {
  ClusterView& view = view_.value();
  if (deferral_) deferral_->NoteEnds(reply, view);
  view.Update(reply, decisions);
  if (cap_keeper_) cap_keeper_->Enforce(reply, view);
  if (deferral_) deferral_->Update(reply, view);
  const NodeSet withheld = preemption_ != Preemption::kNone ? Preempt(preemption_, *this, view)
                           : cap_keeper_                    ? CapKeeper::Resume(view)
                                                            : NodeSet();
  if (cap_keeper_) cap_keeper_->PromiseToSuspended(view);
  if (shrinking_) shrinking_->Restore(reply, view);
  Schedule(reply, view);
  if (!withheld.empty()) view.Offer(withheld);
  if (shrinking_) shrinking_->Shrink(view);
  if (cap_keeper_) {
    if (regrows_jobs()) CapKeeper::ShrinkForHead(view);
    cap_keeper_->AskForNextCall(view);
  }
  view.Finish();
}

std::vector<std::string> Policy::TakeWarnings() {
  std::vector<std::string> warnings;
  // They sum up a run, so they are given once, and not before its first pass.
  if (!view_ || view_->jobs_submitted() == 0 || std::exchange(has_warned_, true)) return warnings;
  if (cap_keeper_) warnings = cap_keeper_->Warnings();
  if (deferral_) std::ranges::move(deferral_->Warnings(), std::back_inserter(warnings));
  if (shrinking_ && !shrinking_->has_shrunk_any()) {
    warnings.emplace_back(
        "shrink: no job was shrunk, since no malleable one could save by it while none waited");
  }
  return warnings;
}

bool StartIfItFits(JobIndex job, ClusterView& view) {
  if (!view.Fits(job)) return false;
  view.StartAtLargest(job);
  return true;
}

void StartInOrder(ClusterView& view) {
  while (const std::optional<JobIndex> head = view.queue().Head()) {
    if (!StartIfItFits(*head, view)) return;
  }
}

void GrantIfPossible(const ResizeRequested& request, ClusterView& view) {
  const uint64_t held = view.job(request.job).nodes.size();
  if (view.IsStillStopped(request.job) && request.num_nodes <= held + view.RoomToGrow(request.job))
    view.Grant(request);
}

void AmidRequests(const StepReply& reply, ClusterView& view,
                  absl::FunctionRef<void(ClusterView&)> start) {
  const auto answer = [&](bool growing) {
    for (const Event& event : reply.events) {
      const auto* request = std::get_if<ResizeRequested>(&event.what);
      if (request == nullptr) continue;
      const uint64_t held = view.job(request->job).nodes.size();
      if (growing ? request->num_nodes > held : request->num_nodes < held) {
        GrantIfPossible(*request, view);
      }
    }
  };
  answer(false);
  start(view);
  answer(true);
}

}  // namespace batchloop
