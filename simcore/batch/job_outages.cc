// The methods of JobLifecycle that deal with nodes going out of service, and with checkpoints.
#include "simcore/batch/job_lifecycle.h"
#include "simcore/model/instants.h"

namespace batchloop {

void JobLifecycle::SetPowerState(const NodeList& nodes, uint32_t state) {
  machine_state_.SetPowerState(NodeSet(nodes), state, now_, engine());
}

bool JobLifecycle::CanTakePromised(const ActiveJob& job) const {
  const NodeSet& not_computing = machine_state_.power().not_computing();
  if (!ledger_.has_lingering() && not_computing.empty()) return true;
  const NodeSet nodes = MovesBetween(job.held.nodes, job.promised().nodes).gained;
  return ledger_.CanTake(nodes) && !not_computing.Overlaps(nodes);
}

void JobLifecycle::HitJobs() {
  const NodeSet& down = machine_state_.outages().down();
  if (down.empty()) return;
  for (const JobIndex index : active_.Indices()) {
    const ActiveJob& job = active_[index];
    if (!down.Overlaps(NodeSet(job.held.nodes)) && !down.Overlaps(NodeSet(job.promised().nodes)))
      continue;
    const JobRecord& record = RecordOf(index);
    if (!ComesBefore(now_, job.end_timer)) {
      // Only rounding has put its end after the outage's start.
      timers_.erase({job.end_timer, index});
      HandleEndTimer(index);
    } else if (record.state == JobState::kRunning &&
               record.requeues >= scenario_->failures.max_requeues) {
      End(index, JobOutcome::kFailed);
    } else {
      Requeue(index);
      Queue({index, true, ProgressOf(index)});
    }
  }
}

Checkpoint JobLifecycle::CheckpointOf(JobIndex job) const {
  const auto saved = checkpoints_.find(job);
  return saved != checkpoints_.end() ? saved->second : Checkpoint{};
}

double JobLifecycle::SecondsLeft(JobIndex job) const {
  return history_.jobs[Raw(job)].job->run_time - CheckpointOf(job).seconds;
}

void JobLifecycle::SaveCheckpoint(JobIndex index) {
  const JobRecord& record = RecordOf(index);
  const double interval = scenario_->failures.checkpoint_seconds;
  Checkpoint checkpoint = CheckpointOf(index);
  if (const std::optional<ApplicationRun>& run = active_[index].run) {
    checkpoint.position =
        std::max(checkpoint.position, LastCheckpoint(*record.job->application, run->Reached(now_)));
    checkpoint.progress = run->ProgressAt(checkpoint.position);
  } else if (interval > 0 && now_ > record.start) {
    checkpoint.seconds +=
        std::min(SecondsLeft(index), std::floor((now_ - record.start) / interval) * interval);
    checkpoint.progress = checkpoint.seconds / record.job->run_time;
  }
  if (checkpoint.progress > 0) checkpoints_[index] = checkpoint;
}

double JobLifecycle::ProgressOf(JobIndex job) const {
  if (history_.jobs[Raw(job)].state == JobState::kRunning) {
    if (const auto& run = active_[job].run) return run->ProgressAt(run->Reached(now_));
  }
  return CheckpointOf(job).progress;
}

}  // namespace batchloop
