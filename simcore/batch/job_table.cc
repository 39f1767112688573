#include "simcore/batch/job_table.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "simcore/model/status.h"

namespace batchloop {

absl::Status JobTable::ExpectSubmitted(JobIndex job) const {
  if (Raw(job) < submitted()) return absl::OkStatus();
  return WithReason(Reason::kUnknownJob,
                    BadInput("no job with index {} has been submitted", Raw(job)));
}

std::vector<JobIndex> JobTable::Active() const {
  std::vector<JobIndex> active;
  attempts_.ForEach([&active](const Attempt& attempt) { active.push_back(attempt.job); });
  std::sort(active.begin(), active.end());
  return active;
}

JobIndex JobTable::Submit(const Job& spec) {
  const JobIndex index{submitted()};
  places_.push_back({.job_slot = jobs_.Add()});
  BatchJob& job = (*this)[index];
  job.spec = &spec;
  job.bandwidth_share = spec.request.bandwidth_share;
  return index;
}

Attempt& JobTable::Start(JobIndex job) {
  Move(job, JobState::kQueued, JobState::kStarting);
  places_[Raw(job)].attempt_slot = attempts_.Add();
  Attempt& attempt = AttemptOf(job);
  attempt.job = attempt.log.job = job;
  attempt.spec = (*this)[job].spec;
  starting_.push_back(job);
  return attempt;
}

void JobTable::MarkStopped(JobIndex job) {
  Move(job, JobState::kRunning, JobState::kRunning);
  AttemptOf(job).stop = Stop::kUnannounced;
  stopped_.push_back(job);
}

void JobTable::Suspend(JobIndex job) {
  Move(job, JobState::kRunning, JobState::kSuspended);
  --counts_.running;
  ++counts_.suspended;
  if (std::exchange(AttemptOf(job).stop, Stop::kNone) != Stop::kNone) std::erase(stopped_, job);
}

void JobTable::Unsuspend(JobIndex job) {
  Move(job, JobState::kSuspended, JobState::kStarting);
  --counts_.suspended;
  starting_.push_back(job);
}

void JobTable::Requeue(JobIndex job) { DropAttempt(job); }

void JobTable::End(JobIndex job, JobOutcome outcome) {
  if (HasAttempt(job)) DropAttempt(job);
  Move(job, JobState::kQueued, JobState::kEnded);
  jobs_.Remove(places_[Raw(job)].job_slot);
  ++counts_.OfOutcome(outcome);
}

void JobTable::DropAttempt(JobIndex job) {
  if (StateOf(job) == JobState::kStarting) {
    Move(job, JobState::kStarting, JobState::kQueued);
    std::erase(starting_, job);
  } else if (StateOf(job) == JobState::kSuspended) {
    Move(job, JobState::kSuspended, JobState::kQueued);
    --counts_.suspended;
  } else {
    Move(job, JobState::kRunning, JobState::kQueued);
    --counts_.running;
    if (AttemptOf(job).stop != Stop::kNone) std::erase(stopped_, job);
  }
  attempts_.Remove(places_[Raw(job)].attempt_slot);
}

void JobTable::Move(JobIndex job, JobState from, JobState to) {
  if (StateOf(job) != from) {
    std::fprintf(stderr, "batchloop: bug: job %u cannot go from state %d to state %d\n", Raw(job),
                 Raw(StateOf(job)), Raw(to));
    std::abort();
  }
  places_[Raw(job)].state = to;
}

}  // namespace batchloop
