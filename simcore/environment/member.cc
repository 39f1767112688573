#include "simcore/environment/member.h"

#include "simcore/model/status.h"
#include "simcore/policy/policies.h"
#include "simcore/scheduling/backfill.h"

namespace batchloop {

Member::Member(const EnvironmentOptions& options, const ViewOptions& view_options,
               std::unique_ptr<LocalSimulation> simulation)
    : options_(options),
      view_options_(view_options),
      simulation_(std::move(simulation)),
      slots_(options, simulation_->info().machine) {}

absl::Status Member::Restart(const Episode& episode, std::string_view policy) {
  RETURN_IF_ERROR(simulation_->Reset(episode));
  const SimulationInfo& info = simulation_->info();
  decisions_.clear();
  policy_.reset();
  if (policy.empty()) {
    view_.emplace(info, view_options_, decisions_);
    decisions_.emplace_back(Subscribe{{.scheduling_points = options_.size_levels > 0}});
  } else {
    ASSIGN_OR_RETURN(policy_, MakePolicy(policy));
    RETURN_IF_ERROR(policy_->Suits(info));
    policy_->Begin(info, decisions_);
  }
  score_ = Score(options_.objective, info);
  held_.reset();
  earned_ = paid_ = 0;
  stage_ = Stage::kWaiting;
  return absl::OkStatus();
}

void Member::Act(uint32_t action) {
  if (stage_ != Stage::kChoosing) return;
  ClusterView& view = view_.value();
  const auto [job, size] = slots_.ChoiceOf(action, view);
  stage_ = Stage::kDeciding;
  if (size == 0) {
    view.Finish();
    stage_ = Stage::kWaiting;
  } else if (std::erase_if(stopped_, [job = job](const SchedulingPoint& point) {
               return point.job == job;
             }) > 0) {
    view.Resize(job, size);
  } else if (view.FreeFor(job) >= size) {
    view.Start(job, size);
  } else {
    held_ = job;
  }
}

bool Member::HasChoice() {
  ClusterView& view = view_.value();
  if (held_ && view.queue().Contains(*held_) && !StartIfItFits(*held_, view)) {
    if (options_.backfill) BackfillAround(*held_, view);
    return false;
  }
  held_.reset();
  return slots_.Fill(view, stopped_);
}

absl::StatusOr<bool> Member::Continue(const Pause& pause) {
  while (stage_ != Stage::kOver && stage_ != Stage::kChoosing) {
    if (stage_ == Stage::kDeciding) {
      stage_ = HasChoice() ? Stage::kChoosing : Stage::kWaiting;
      if (stage_ == Stage::kWaiting) view_.value().Finish();
    } else if (stage_ == Stage::kWaiting) {
      score_.NoteStarts(decisions_);
      RETURN_IF_ERROR(simulation_->Begin(decisions_, kNever));
      stage_ = Stage::kStepping;
    } else {
      ASSIGN_OR_RETURN(const bool ended, simulation_->Continue(pause, reply_));
      if (!ended) return false;
      TakeReply();
    }
  }
  return true;
}

void Member::TakeReply() {
  decisions_.clear();
  score_.NoteReply(reply_, *simulation_);
  const bool finished = reply_.status == RunStatus::kFinished;
  if (policy_ && !finished) policy_->Decide(reply_, decisions_);
  if (finished || (reply_.status == RunStatus::kStalled && decisions_.empty())) {
    const Summary& summary = end_.emplace(End{!finished, simulation_->Summarize()}).summary;
    earned_ = finished ? score_.AtEnd(summary) : score_.SoFar(*simulation_);
    slots_.Clear();
    stage_ = Stage::kOver;
    return;
  }
  if (!options_.final_reward) earned_ = score_.SoFar(*simulation_);
  stage_ = policy_ ? Stage::kWaiting : Stage::kDeciding;
  if (policy_) return;
  view_.value().Update(reply_, decisions_);
  AmidRequests(reply_, view_.value(), [](ClusterView& /*the agent starts jobs*/) {});
  stopped_.clear();
  for (const Event& event : reply_.events) {
    if (const auto* point = std::get_if<SchedulingPoint>(&event.what)) stopped_.push_back(*point);
  }
}

bool Member::CanWait() const {
  const Counts& counts = reply_.counts;
  return stage_ == Stage::kOver || !view_.value().running().empty() ||
         counts.queued + counts.running + counts.ended() < simulation_->info().num_jobs;
}

void Member::Observe(float* rows, char* mask) const {
  mask[options_.wait_action()] = CanWait() ? 1 : 0;
  if (stage_ == Stage::kOver) return;
  slots_.WriteFeatures(view_.value(), rows);
  slots_.WriteMask(view_.value(), mask);
}

double Member::TakeReward() { return earned_ - std::exchange(paid_, earned_); }

}  // namespace batchloop
