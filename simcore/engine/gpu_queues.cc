#include "simcore/engine/gpu_queues.h"

#include <algorithm>

namespace batchloop {

double GpuQueues::Compute(const Cohort& rank, uint32_t gpus, double now, double seconds) {
  std::vector<double>& free_at = nodes_[rank.host].gpu_free_at;
  free_at.resize(rank.kind->gpus);
  // Idle GPUs first, then busy ones, each in the order of their numbers.
  std::vector<double*> candidates;
  candidates.reserve(free_at.size());
  for (double& time : free_at) candidates.push_back(&time);
  std::stable_partition(candidates.begin(), candidates.end(),
                        [now](const double* time) { return *time <= now; });
  double end = now;
  for (uint32_t i = 0; i < gpus; ++i) {
    *candidates[i] = std::max(now, *candidates[i]) + seconds;
    end = std::max(end, *candidates[i]);
  }
  return end;
}

double GpuQueues::Transfer(const Cohort& rank, double now, double seconds) {
  double& free_at = nodes_[rank.host].links_free_at;
  free_at = std::max(now, free_at) + seconds;
  return free_at;
}

void GpuQueues::AddBusyGpus(double time, std::vector<double>& busy_gpus) const {
  for (const auto& [host, node] : nodes_) {
    for (const double free_at : node.gpu_free_at) busy_gpus[Raw(host)] += free_at > time ? 1 : 0;
  }
}

}  // namespace batchloop
