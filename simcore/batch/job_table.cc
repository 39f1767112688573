#include "simcore/batch/job_table.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace batchloop {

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

void JobTable::Requeue(JobIndex job) {
  DropAttempt(job);
  ++(*this)[job].requeues;
}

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
