#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "simcore/base/huge_pages.h"
#include "simcore/base/slot_pool.h"
#include "simcore/batch/batch_job.h"

namespace batchloop {

// The records of all jobs that have been submitted and have not ended, and their transitions:
//
//   Submit -> queued -- Start -> starting -- LaunchWhere -> running <- MarkStopped, ResumeWhere
//                                  ^--- Unsuspend -- suspended <- Suspend --'
//
// Requeue leads from the last three back to the queue. End leads out of any state, and drops the
// record. Any other transition is a bug, and aborts. The table keeps its lists and counts in step
// with the states. It touches no nodes and no events.
class JobTable {
 public:
  explicit JobTable(size_t expected_jobs = 0) { ReserveTable(places_, expected_jobs); }

  uint32_t submitted() const { return static_cast<uint32_t>(places_.size()); }
  // Only the figures of jobs are set.
  Counts counts() const {
    Counts counts = counts_;
    counts.queued = submitted() - counts.running - counts.suspended - counts.ended();
    return counts;
  }
  uint64_t running() const { return counts_.running; }
  uint64_t ended() const { return counts_.ended(); }

  absl::Status ExpectSubmitted(JobIndex job) const;
  // The job must have been submitted.
  JobState StateOf(JobIndex job) const { return places_[Raw(job)].state; }
  bool HasAttempt(JobIndex job) const {
    const JobState state = StateOf(job);
    return state != JobState::kQueued && state != JobState::kEnded;
  }

  // The job must not have ended. The reference lasts until the next Submit.
  BatchJob& operator[](JobIndex job) { return jobs_[places_[Raw(job)].job_slot]; }
  const BatchJob& operator[](JobIndex job) const { return jobs_[places_[Raw(job)].job_slot]; }
  // The job must have an attempt. The reference lasts until the next Start.
  Attempt& AttemptOf(JobIndex job) { return attempts_[places_[Raw(job)].attempt_slot]; }
  const Attempt& AttemptOf(JobIndex job) const { return attempts_[places_[Raw(job)].attempt_slot]; }

  // These go in an order that the inputs and the decisions alone determine.
  template <typename Visitor>
  void ForEachJob(Visitor visit) const {
    jobs_.ForEach(visit);
  }
  template <typename Visitor>
  void ForEachAttempt(Visitor visit) {
    attempts_.ForEach(visit);
  }
  template <typename Visitor>
  void ForEachAttempt(Visitor visit) const {
    attempts_.ForEach(visit);
  }
  // The jobs that have an attempt, by index.
  std::vector<JobIndex> Active() const;
  // The running jobs that have stopped, in the order in which they did.
  std::span<const JobIndex> stopped() const { return stopped_; }

  // `spec` must outlive the table.
  JobIndex Submit(const Job& spec);
  Attempt& Start(JobIndex job);
  // Each starting job for which `is_ready(attempt)` begins to run, in the order of their starts.
  // `launch(attempt)` must then give it its execution.
  template <typename Predicate, typename Action>
  void LaunchWhere(Predicate is_ready, Action launch);
  void MarkStopped(JobIndex job);
  // Each stopped job for which `goes_on(attempt)` is no longer stopped. `resume(attempt)` follows,
  // and may stop it again or end it. Returns whether there were any.
  template <typename Predicate, typename Action>
  bool ResumeWhere(Predicate goes_on, Action resume);
  void Suspend(JobIndex job);
  void Unsuspend(JobIndex job);
  void Requeue(JobIndex job);
  void End(JobIndex job, JobOutcome outcome);

 private:
  // All that an ended job leaves here. Most calls need only this and the attempt, so it saves them
  // a read of the record.
  struct Place {
    uint32_t job_slot = 0;
    uint32_t attempt_slot = 0;  // while it has an attempt
    JobState state = JobState::kQueued;
  };

  void Move(JobIndex job, JobState from, JobState to);
  void DropAttempt(JobIndex job);

  std::vector<Place> places_;  // by JobIndex
  SlotPool<BatchJob> jobs_;
  // Kept apart, because an attempt is large and a queue can hold millions of jobs.
  SlotPool<Attempt> attempts_;
  std::vector<JobIndex> starting_;
  std::vector<JobIndex> stopped_;
  std::vector<JobIndex> resuming_;  // scratch
  Counts counts_;
};

template <typename Predicate, typename Action>
void JobTable::LaunchWhere(Predicate is_ready, Action launch) {
  size_t waiting = 0;
  for (const JobIndex job : starting_) {
    Attempt& attempt = AttemptOf(job);
    if (!is_ready(attempt)) {
      starting_[waiting++] = job;
      continue;
    }
    Move(job, JobState::kStarting, JobState::kRunning);
    ++counts_.running;
    launch(attempt);
  }
  starting_.resize(waiting);
}

template <typename Predicate, typename Action>
bool JobTable::ResumeWhere(Predicate goes_on, Action resume) {
  bool any = false;
  resuming_.swap(stopped_);
  for (const JobIndex job : resuming_) {
    Attempt& attempt = AttemptOf(job);
    if (!goes_on(attempt)) {
      stopped_.push_back(job);
      continue;
    }
    any = true;
    attempt.stop = Stop::kNone;
    resume(attempt);
  }
  resuming_.clear();
  return any;
}

}  // namespace batchloop
