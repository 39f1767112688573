#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "simcore/execution/application_run.h"

namespace batchloop {

// Where cores are allocated: the cores that a job keeps busy on a host that it does not fill.
struct BusyCores {
  uint32_t host = 0;
  uint32_t cores_of_host = 0;
  double count = 0;       // a core that jobs share counts for each in equal parts
  double step_watts = 0;  // from idle to the slightest load, for one core
};

// The power of a job's nodes, and what they would draw without it.
struct Draw {
  double watts = 0;
  double idle_watts = 0;
  uint64_t version = 0;  // of the MachineState for which it holds
  std::vector<BusyCores> partly_used_hosts;
};

// The state of a job that is starting or running.
struct ActiveJob {
  JobIndex job{};
  Allocation held;
  std::optional<Allocation> pending;  // decided, but not yet in effect
  NodeSet logged_reservation;
  uint32_t period = 0;
  double end_timer = kNever;
  double rewired_at = kNever;   // while its start waits for that
  const Job* mapped = nullptr;  // the job with the storage that its start has named, if any
  std::optional<ApplicationRun> run;
  bool stopped = false;        // it is in the list of stopped jobs
  bool announced = false;      // a reply has told of that stop
  bool delayed = false;        // its start had to wait
  double changed_at = kNever;  // the time of its last JobResized or JobStarted

  Draw draw;

  const Allocation& promised() const { return pending ? *pending : held; }
};

// The active jobs, in slots that are used again, so that memory follows the machine and not the
// log.
class ActiveJobs {
 public:
  ActiveJob& Add(JobIndex job) {
    if (free_slots_.empty()) {
      free_slots_.push_back(slots_.size());
      slots_.emplace_back();
    }
    if (slot_of_job_.size() <= Raw(job)) slot_of_job_.resize(Raw(job) + 1);
    slot_of_job_[Raw(job)] = free_slots_.back();
    free_slots_.pop_back();
    ActiveJob& added = slots_[slot_of_job_[Raw(job)]].emplace();
    added.job = job;
    return added;
  }

  void Remove(JobIndex job) {
    slots_[slot_of_job_[Raw(job)]].reset();
    free_slots_.push_back(slot_of_job_[Raw(job)]);
  }

  // The job must be active. The reference lasts until the next Add.
  ActiveJob& operator[](JobIndex job) { return slots_[slot_of_job_[Raw(job)]].value(); }
  const ActiveJob& operator[](JobIndex job) const { return slots_[slot_of_job_[Raw(job)]].value(); }

  template <typename Visitor>
  void ForEach(Visitor visit) {
    for (std::optional<ActiveJob>& slot : slots_) {
      if (slot) visit(*slot);
    }
  }

  std::vector<JobIndex> Indices() const {
    std::vector<JobIndex> jobs;
    for (const std::optional<ActiveJob>& slot : slots_) {
      if (slot) jobs.push_back(slot->job);
    }
    std::sort(jobs.begin(), jobs.end());
    return jobs;
  }

 private:
  std::vector<std::optional<ActiveJob>> slots_;
  std::vector<uint32_t> free_slots_;
  std::vector<uint32_t> slot_of_job_;
};

}  // namespace batchloop
