#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "simcore/batch/arrivals.h"
#include "simcore/batch/job_table.h"

namespace batchloop {

// Which jobs wait for the end of which. Jobs name each other by id, and an id has ended when all
// jobs that bear it have. It keeps nothing until the first job with a dependency is submitted.
class Dependencies {
 public:
  // For a job that joins the arrivals during the run.
  void Expect(const Job& job) {
    if (in_use_) ++by_id_[job.request.id].unended;
  }

  // For a job that has just been submitted: sets its unmet dependencies. An id that no job in the
  // table or among the arrivals bears counts as ended.
  void Hold(JobIndex job, JobTable& jobs, const Arrivals& arrivals);

  // For a job that has just left the table. Returns the jobs that have nothing more to wait for.
  std::vector<JobIndex> Release(const Job& ended, JobTable& jobs);

 private:
  struct Entry {
    uint32_t unended = 0;
    std::vector<JobIndex> waiters;
  };

  bool in_use_ = false;
  absl::flat_hash_map<std::string, Entry> by_id_;
};

}  // namespace batchloop
