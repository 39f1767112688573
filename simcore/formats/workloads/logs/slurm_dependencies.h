#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <string_view>
#include <vector>

#include "simcore/formats/text/json_reader.h"
#include "simcore/model/workload.h"

namespace batchloop {

// Turns lists such as "afterok:7:8,afterany:9" into the ids of the jobs of a log.
class SlurmDependencies {
 public:
  // For each job, in the order of their positions.
  void Note(const Job& job, std::string_view raw_id, std::string list);
  // Once the jobs are sorted. A job that waits for more than the ends of others also gets the
  // attribute "dependency". It warns of the dependencies that the scheduler cannot keep.
  absl::Status Link(Workload& workload, bool for_slurm, Findings& findings) const;

 private:
  absl::flat_hash_map<uint32_t, std::string> lists_;       // by position
  std::vector<std::pair<std::string, uint32_t>> raw_ids_;  // that are not the job's id
};

}  // namespace batchloop
