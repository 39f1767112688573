#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "simcore/model/job.h"

namespace batchloop {

// Counts the jobs that a scheduler has rejected, killed or not run as they asked.
class JobComplaints {
 public:
  // `fate` completes "3 jobs ...", as in "refused by Slurm".
  void Add(const JobRequest& request, const std::string& fate);
  // One line for each fate since the last call.
  std::vector<std::string> Take();

 private:
  struct Complaint {
    uint64_t jobs = 0;
    std::string first_id;
  };
  std::map<std::string, Complaint> complaints_;
};

}  // namespace batchloop
