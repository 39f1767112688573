#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "simcore/workload/machine_fit.h"
#include "simcore/workload/request_key.h"

namespace batchloop {

// Finds the requests of a workload that its machine does not limit, or can never meet.
class RequestSurvey {
 public:
  explicit RequestSurvey(const FitTarget& target);

  // These two are for a job that has been fitted to the machine.
  bool CanRun(const Job& job);
  void Note(const Job& job);
  void Warn(const std::string& file, std::vector<std::string>& warnings) const;

 private:
  std::string LackOf(const Job& job) const;
  std::vector<std::string> UnlimitedKinds() const;

  FitTarget target_;
  NodeSet all_nodes_;
  // The numbers of jobs that ask for each.
  uint64_t memory_ = 0;
  uint64_t features_ = 0;
  uint64_t gpu_types_ = 0;
  uint64_t types_without_gpus_ = 0;
  uint64_t exclusive_ = 0;
  uint64_t hosts_ = 0;
  uint64_t partitions_ = 0;
  std::string first_partition_;
  bool has_several_partitions_ = false;

  // Whether a job can run: by its request, its ranks on each node, and the number of partitions
  // whose time limit it exceeds.
  absl::flat_hash_map<std::tuple<RequestKey, uint32_t, size_t>, bool> can_run_;
  uint64_t cannot_run_ = 0;
  std::string first_lack_;
};

}  // namespace batchloop
