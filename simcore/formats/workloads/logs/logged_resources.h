#pragma once

#include <absl/container/btree_map.h>

#include <string>

#include "simcore/formats/text/json_reader.h"
#include "simcore/formats/workloads/logs/job_account.h"
#include "simcore/formats/workloads/resource_pool.h"

namespace batchloop {

// Turns what the records of a log name besides their sizes into the resources of their jobs, and
// keeps count of what that loses.
class LoggedResources {
 public:
  explicit LoggedResources(bool for_slurm) : for_slurm_(for_slurm) {}

  // For a job that has the record's size.
  void Set(JobAccount& record, Job& job);
  // For a further part of a heterogeneous job, while `job` still has the size of the earlier parts.
  void Join(JobAccount& part, Job& job);

  void Warn(const std::string& file, Findings& findings) const;

 private:
  struct Cases {
    uint64_t count = 0;
    std::string first_job;
  };

  void Count(JobAccount& record, const Job& job);

  bool for_slurm_;
  ResourcePool pool_;
  absl::btree_map<std::string, Cases> remarks_;
};

}  // namespace batchloop
