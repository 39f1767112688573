#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "simcore/slurm_model/job.h"
#include "simcore/slurm_model/standings.h"

namespace batchloop::slurm_model {

// The waiting jobs in the order of their priorities, each once for each of its partitions.
class Queue {
 public:
  struct Entry {
    uint64_t rank = 0;
    uint64_t ticket = 0;
    Job* job = nullptr;  // null once it has left
    Choice* choice = nullptr;
  };

  Queue(Site& site, FairShare& fair_share, const UsageClock& clock);

  void Add(Job& job);
  void Remove(Job& job);

  // Brings the order up to date, and returns whether any job has changed its place.
  bool Refresh();
  // As of Refresh(). Add() and Remove() invalidate no iterator.
  const std::vector<Entry>& entries() const { return entries_; }
  size_t size() const { return size_; }
  // The distinct demands of the waiting jobs.
  const std::vector<Demand*>& demands() const { return demands_; }
  bool changes_with_time() const { return changes_with_time_; }

 private:
  double FixedPriority(const Job& job, const Choice& choice) const;
  double SizeFactor(const Job& job, const Choice& choice, double cpus) const;
  uint64_t ClassOf(const Job& job, const Choice& choice) const;
  void SetPriority(const Job& job, Choice& choice) const;
  void LetMoreJobsAge();

  Site& site_;
  const PriorityRules& rules_;
  FairShare& fair_share_;
  const UsageClock& clock_;
  bool changes_with_time_;
  double highest_of_associations_ = 0;
  double highest_of_partitions_ = 0;
  double highest_of_qos_ = 0;
  std::map<const Qos*, uint64_t> preemption_levels_;

  std::vector<Entry> entries_;
  std::vector<Entry> added_;  // since Refresh()
  size_t size_ = 0;           // of both, without those that have left
  std::vector<Demand*> demands_;
  std::map<uint64_t, Job*> not_aging_;  // by ticket; a limit keeps their priority from growing
  bool may_age_more_ = false;
  uint64_t tickets_ = 0;
  double calculated_at_ = -kNever;
};

}  // namespace batchloop::slurm_model
